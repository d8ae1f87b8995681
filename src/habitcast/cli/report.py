"""`habitcast report` and `habitcast demo`."""

import shlex
from typing import Any

import click

import habitcast
from habitcast.cli import options
from habitcast.cli.printing import show_table
from habitcast.cli.retention import quiet_days_option as quiet_days

_SHOWN_USERS = 3


@click.command()
@click.option("--out", metavar="FILE", required=True, help="The .html file to write.")
@options.profile
@options.as_of
@click.option("--horizon", type=int, help=f"{options.HORIZON_HELP}  [default: the product's rhythm]")
@quiet_days
@options.seed
@options.log
def report(**arguments: Any) -> None:
    """Write one HTML page on LOG: what is coming, what changed, who is at risk, and whether to trust it."""
    click.echo(habitcast.report(**arguments))
    click.echo(f"Wrote {arguments['out']}.", err=True)


@click.command()
@click.option("--out", metavar="DIR", default="habitcast-demo", show_default=True, help="Folder for the demo's files.")
@options.threads
def demo(out: str) -> None:
    """Simulate a log, make and backtest both forecasts, and write their report."""
    click.echo("Simulating a log and forecasting from it...", err=True)
    made = habitcast.demo(out)
    log, apps, retention = made.report.log, made.report.apps, made.report.retention
    assert apps
    assert retention
    click.echo(
        f"Simulated {log['rows_kept']:,} events of {log['users']:,} users, {log['first_day']} to {log['last_day']}. "
        "Every figure below is from simulated data."
    )
    _heading("Next app: the forecast")
    show_table(made.next_apps.head(2 * _SHOWN_USERS))
    _heading(f"Next app: percent of {apps.evaluation.targets.height:,} held-out launches in the top 1, 3 and 5")
    show_table(apps.evaluation.headline.drop("mrr", "ndcg"), decimals=1)
    _heading("Active days in the next 7: the top of the win-back list")
    show_table(retention.at_risk.select("user", "churn_probability", "days_at_risk", "reasons").head(_SHOWN_USERS))
    _heading(f"Active days in the next 7: {retention.evaluation.cases.height:,} past forecasts, error (mae) in days")
    show_table(retention.evaluation.scores.select("method", "mae", "score", "churn_auc"), decimals=3)
    _heading("The report's first finding, which the demo planted")
    click.echo(made.report.findings[0].text)
    click.echo(f"\nTry another command: habitcast retention predict {shlex.quote(str(made.log))} --top 20")
    click.secho(f"Open the report: {made.page.resolve().as_uri()}", bold=True)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)
