"""Rank apps for every user of a Parquet log through Spark, on this machine's cores. `scale.py` times it.

Usage: python benchmarks/spark_scoring.py LOG
"""

import os
import sys

from pyspark.sql import SparkSession

from habitcast import spark

os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable, "POLARS_MAX_THREADS": "1"}
settings = {"spark.master": "local[*]", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
with SparkSession.builder.config(map=settings).getOrCreate() as session:
    spark.predict_apps(session.read.parquet(sys.argv[1])).write.mode("overwrite").parquet("spark-ranks")
