"""`habitcast simulate`."""

import click

import habitcast
from habitcast.cli import options


@click.command()
@click.option("--users", type=int, required=True, help="Number of users.")
@click.option("--days", type=int, required=True, help="Number of days.")
@options.seed
@options.settings
@options.threads
@click.option("--out", metavar="FILE", required=True, help="A .csv, .csv.gz or .parquet file.")
def simulate(users: int, days: int, seed: int, settings: dict[str, str], out: str) -> None:
    """Write a simulated log with planted signals.

    --set changes a size, such as launches_per_day=80, or the strength of a signal, such as headset=4 (0 is off).
    """
    habitcast.simulate(users, days, seed, settings, out=out)
