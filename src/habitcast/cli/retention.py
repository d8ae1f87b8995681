"""`habitcast retention`."""

from typing import TYPE_CHECKING, Any

import click

import habitcast
from habitcast.cli import options
from habitcast.cli.printing import show_json, show_table
from habitcast.core.display.progress import notice
from habitcast.retention.methods import METHODS

if TYPE_CHECKING:
    from habitcast.retention import Evaluation

_METHOD = click.Choice(list(METHODS.entries))
_SHOWN_USERS = 20
_SHOWN_COLUMNS = ("as_of", "forecast", "expected_days", "churn_probability", "low", "high", "segment", "reasons")
_SHOWN_OF_A_LIST = ("as_of", "churn_probability", "usual_days", "days_at_risk", "amount_at_risk", "segment", "reasons")
_OUT_HELP = "A .csv, .csv.gz or .parquet file"

_as_of_day = click.option("--as-of", metavar="DAY", help="The last known day.  [default: the last complete day]")
_horizon = click.option("--horizon", type=int, help=f"{options.HORIZON_HELP}  [default: the model's, or 7]")
quiet_days_option = click.option(
    "--quiet-day",
    "quiet_days",
    multiple=True,
    metavar="DAY|FIRST..LAST",
    help="A holiday or outage, on which an absence means nothing (repeatable).",
)
_FORECASTING = [
    click.option("--rank-by", type=click.Choice(["days", "amount", "churn"]), help="What is at risk.  [default: days]"),
    click.option("--active-within", type=int, metavar="DAYS", help="List only users active in the last DAYS days."),
    click.option("--segment", multiple=True, metavar="NAME", help="List only new, active, lapsing or dormant users."),
    click.option("--keep", multiple=True, metavar="COLUMN", help="Carry a column of the log or profile (repeatable)."),
    click.option("--model", metavar="DIR", help="A saved model. Without it, one is trained on LOG first."),
    click.option("--method", type=_METHOD, help=f"The method to train.  [default: {METHODS.default}]"),
    options.profile,
    _horizon,
    quiet_days_option,
    options.settings,
    options.seed,
    options.device,
    options.log,
]


def _forecasting(command: options.F) -> options.F:
    """Add what `predict` and `campaign` share."""
    for decorate in reversed(_FORECASTING):
        command = decorate(command)
    return command


@click.group()
def retention() -> None:
    """Forecast who comes back, choose whom to contact, and see whether it worked."""


@retention.command()
@click.option("--method", type=_METHOD, default=METHODS.default, show_default=True)
@options.profile
@options.as_of
@options.horizon
@quiet_days_option
@click.option("--out", metavar="DIR", required=True, help="Folder to save the model in.")
@options.settings
@options.seed
@options.device
@options.log
def train(**arguments: Any) -> None:
    """Train a model and save it."""
    facts = habitcast.retention.train(**options.on_device(arguments)).facts
    notice(f"Saved a model of the {facts.days} days up to {facts.day_name(facts.last_day)} in {arguments['out']}.")


@retention.command()
@click.option(
    "--method",
    "methods",
    type=_METHOD,
    multiple=True,
    help=f"Repeatable.  [default: {', '.join([METHODS.default, *METHODS.rules])}]",
)
@options.profile
@options.as_of
@_horizon
@quiet_days_option
@click.option("--model", metavar="DIR", help="A saved model, to test on the days that it has not learned from.")
@click.option("--seeds", type=int, default=1, show_default=True, help="Times to train each learned method.")
@click.option("--out", metavar="FILE", help=f"{_OUT_HELP} for the single forecasts.")
@click.option("--folds", type=int, help="Periods to test.  [default: as many as fit, up to 3]")
@click.option("--stages", is_flag=True, help="Also print the score of each step within a method.")
@options.as_json
@options.settings
@options.seed
@options.device
@options.log
def evaluate(as_json: bool, stages: bool, **arguments: Any) -> None:
    """Backtest methods on the log's last days."""
    evaluation = habitcast.retention.evaluate(**options.on_device(arguments))
    if as_json:
        show_json(evaluation.to_dict())
        return
    _show(evaluation)
    if stages and evaluation.stages.height:
        click.echo("\nStages")
        show_table(evaluation.stages, decimals=3)
    elif stages:
        notice("None of these methods has stages.")


@retention.command()
@options.as_of
@click.option("--out", metavar="FILE", help=f"{_OUT_HELP}.")
@click.option("--submission", is_flag=True, help="Write only user and forecast, with no header, as contests ask.")
@click.option("--top", type=int, metavar="N", help="List only the N with most at risk, of those recently active.")
@_forecasting
def predict(keep: tuple[str, ...], **arguments: Any) -> None:
    """Forecast every user, or list those most worth winning back."""
    table = habitcast.retention.predict(keep=keep or None, **options.on_device(arguments))
    if arguments["out"]:
        notice(f"Wrote {table.height:,} forecasts to {arguments['out']}.")
        return
    listed = any(arguments[name] for name in ("top", "rank_by", "active_within", "segment"))
    shown = dict.fromkeys(["user", *keep, *(_SHOWN_OF_A_LIST if listed else _SHOWN_COLUMNS)])
    if arguments["rank_by"] != "amount":
        shown.pop("amount_at_risk", None)
    show_table(table.select(name for name in shown if name in table.columns), _SHOWN_USERS)


@retention.command()
@click.option("--ledger", metavar="FILE", required=True, help="The .csv file that records every day's choice.")
@click.option("--out", metavar="FILE", required=True, help=f"{_OUT_HELP} for the users to contact.")
@click.option("--holdout", type=float, default=0.1, show_default=True, help="The share of users never contacted.")
@click.option("--cooldown", type=int, default=14, show_default=True, help="Days before a user can be chosen again.")
@_as_of_day
@click.option("--top", type=int, metavar="N", required=True, help="Users to choose, those held out included.")
@_forecasting
def campaign(keep: tuple[str, ...], rank_by: Any, **arguments: Any) -> None:
    """Choose the day's users to contact, hold some out, and record both."""
    contacts = habitcast.retention.campaign(
        keep=keep or None, rank_by=rank_by or "days", **options.on_device(arguments)
    )
    notice(f"Wrote {contacts.height:,} contacts to {arguments['out']}.")


@retention.command()
@click.argument("forecasts", nargs=-1, required=True)
@quiet_days_option
@options.as_json
@options.log
def check(as_json: bool, **arguments: Any) -> None:
    """Measure a campaign's lift from its ledger, or score files that `predict` wrote; and say whether to retrain."""
    result = habitcast.retention.check(**arguments)
    if as_json:
        show_json(result.to_dict())
        return
    if result.lift is not None:
        click.echo("\n".join(result.lift.findings) + "\n")
        show_table(result.lift.table, decimals=3)
    elif result.evaluation is not None:
        _show(result.evaluation)
    click.echo("\n" + result.verdict)


@retention.command()
@click.option("--days", type=int, default=28, show_default=True, help="Days to forecast, from 1 to 90.")
@_as_of_day
@quiet_days_option
@click.option("--out", metavar="FILE", help=f"{_OUT_HELP}.")
@options.log
def outlook(**arguments: Any) -> None:
    """Forecast daily, weekly and monthly active users, and newcomers."""
    table = habitcast.retention.outlook(**arguments)
    if arguments["out"]:
        notice(f"Wrote the outlook for {table.height} days to {arguments['out']}.")
    else:
        show_table(table)


def _show(evaluation: "Evaluation") -> None:
    days, first = evaluation.as_of, next(iter(evaluation.runs))
    when = ", ".join(map(str, days)) if len(days) <= 5 else f"{days[0]} to {days[-1]}"
    click.echo(f"{evaluation.cases.height:,} forecasts of {evaluation.horizon} days, as of {when}\n")
    show_table(evaluation.scores.drop("score_recent", "train_seconds", "predict_seconds"), decimals=3)
    if evaluation.findings:
        click.echo("\n" + "\n".join(evaluation.findings))
    for title, table in (
        ("By segment", evaluation.segments),
        ("Calibration of the churn probability", evaluation.calibration),
        ("Contacting the head of the win-back list", evaluation.targeting),
        ("Total active days", evaluation.totals),
        ("What drives the forecast", evaluation.drivers),
    ):
        if (own := table.filter(method=first).drop("method")).height:
            click.echo(f"\n{title} ({first})")
            show_table(own.head(10), decimals=3)
