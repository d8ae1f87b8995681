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


@click.group()
def retention() -> None:
    """Forecast each user's active days in the coming week."""


@retention.command()
@click.option("--method", type=_METHOD, default=METHODS.default, show_default=True)
@options.profile
@options.as_of
@options.horizon
@click.option("--out", metavar="DIR", required=True, help="Folder to save the model in.")
@options.settings
@options.seed
@options.device
@options.log
def train(**arguments: Any) -> None:
    """Train a model and save it."""
    facts = habitcast.retention.train(**options.on_device(arguments)).facts
    notice(f"Saved a model of the {facts.days} days up to {facts.day_label(facts.last_day)} in {arguments['out']}.")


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
@options.horizon
@click.option("--folds", type=int, help="Weeks to test.  [default: as many as fit, up to 3]")
@click.option("--stages", is_flag=True, help="Also print the score of each step within a method.")
@options.as_json
@options.settings
@options.seed
@options.device
@options.log
def evaluate(as_json: bool, stages: bool, **arguments: Any) -> None:
    """Backtest methods on the log's last weeks."""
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
@click.option("--model", metavar="DIR", help="A saved model. Without it, one is trained on LOG first.")
@click.option("--method", type=_METHOD, help=f"The method to train.  [default: {METHODS.default}]")
@options.profile
@options.as_of
@click.option("--horizon", type=int, help=f"{options.HORIZON_HELP}  [default: the model's, or 7]")
@click.option("--active-within", type=int, metavar="DAYS", help="List only users active in the last DAYS days.")
@click.option("--segment", multiple=True, metavar="NAME", help="List only new, active, lapsing or dormant users.")
@click.option("--top", type=int, metavar="N", help="List only the N riskiest; by default, of those active last week.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Carry a column of the log, such as an email address.")
@click.option("--out", metavar="FILE", help="A .csv, .csv.gz or .parquet file.")
@click.option("--submission", is_flag=True, help="Write only user and forecast, with no header, as contests ask.")
@options.settings
@options.seed
@options.device
@options.log
def predict(keep: tuple[str, ...], **arguments: Any) -> None:
    """Forecast every user, or list those most worth winning back."""
    table = habitcast.retention.predict(keep=keep or None, **options.on_device(arguments))
    if arguments["out"]:
        notice(f"Wrote {table.height:,} forecasts to {arguments['out']}.")
        return
    shown = [
        "user",
        *keep,
        "as_of",
        "forecast",
        "expected_days",
        "churn_probability",
        "low",
        "high",
        "segment",
        "reasons",
    ]
    show_table(table.select(name for name in dict.fromkeys(shown) if name in table.columns), _SHOWN_USERS)


@retention.command()
@click.argument("forecasts", nargs=-1, required=True)
@options.as_json
@options.log
def check(as_json: bool, **arguments: Any) -> None:
    """Score files that `predict` wrote against what then happened, and say whether to train again."""
    result = habitcast.retention.check(**arguments)
    if as_json:
        show_json(result.to_dict())
        return
    _show(result.evaluation)
    verdict = ["Retrain.", *result.faults] if result.retrain else ["No need to retrain: the forecasts held up."]
    click.echo("\n" + " ".join(verdict))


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
        ("Contacting the riskiest of the users active in the last 7 days", evaluation.targeting),
        ("Total active days", evaluation.totals),
        ("What drives the forecast", evaluation.drivers),
    ):
        if (own := table.filter(method=first).drop("method")).height:
            click.echo(f"\n{title} ({first})")
            show_table(own.head(10), decimals=3)
