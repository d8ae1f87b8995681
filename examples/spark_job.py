"""Train both models and score every user. Usage: spark-submit spark_job.py LOG MODELS OUT

MODELS is a folder on the driver's disk. LOG and OUT may be URLs.
"""

import sys

from habitcast import spark

log, models, out = sys.argv[1:]
model = spark.train_retention(log, out=f"{models}/retention")
spark.predict_retention(log, model=model).write.parquet(f"{out}/retention")
ranker = spark.train_apps(log, out=f"{models}/apps")
spark.predict_apps(log, model=ranker).write.parquet(f"{out}/apps")
