"""`habitcast apps ...`"""

from typing import TYPE_CHECKING, Any

import click

import habitcast
from habitcast.apps.methods import METHODS
from habitcast.cli import options
from habitcast.cli.printing import show_json, show_table

if TYPE_CHECKING:
    import polars as pl

    from habitcast.apps.evaluation.results import Evaluation

METHOD = click.Choice(list(METHODS.entries))
_model = click.option("--model", metavar="DIR", help="A folder made by `apps train`.")
_merge = click.option("--merge-repeats", is_flag=True, help="Count launches of one app in a row as one.")


def fitting(command: options.F) -> options.F:
    """The options of every command that trains."""
    return _merge(options.settings(options.seed(options.device(command))))


def testing(command: options.F) -> options.F:
    """The options of every command that backtests."""
    for decorate in (
        click.option("--seeds", type=click.IntRange(1), default=1, help="Fit so many times; report mean and spread."),
        click.option(
            "--moment",
            type=click.Choice(["launch", "previous-event"]),
            default="launch",
            show_default=True,
            help="When the forecast is made: as the app is opened, or just after the event before.",
        ),
        click.option("--test-from", metavar="DATE", help="Test on the launches from this time on."),
        click.option(
            "--split",
            type=click.Choice(["time", "user"]),
            default="time",
            show_default=True,
            help="Test on each user's last fifth, or on a fifth of the users.",
        ),
    ):
        command = decorate(command)
    return command


@click.group()
def apps() -> None:
    """Forecast which app each user opens next."""


@apps.command()
@click.option("--method", type=METHOD, default=METHODS.default, show_default=True)
@click.option("--out", required=True, metavar="DIR", help="The model folder to write.")
@click.option("--until", metavar="TIME", help="Learn only from rows up to and including this time.")
@fitting
@options.log
def train(**arguments: Any) -> None:
    """Train on LOG and save a model that runs without PyTorch."""
    trained = habitcast.apps.train(**options.on_device(arguments))
    click.echo(f"Saved `{trained.manifest['method']}` in {arguments['out']}.", err=True)


@apps.command()
@click.option("--method", "methods", type=METHOD, multiple=True, help="Repeatable.")
@_model
@click.option("--learn/--no-learn", default=None, help="Let the --model learn from each launch after forecasting it.")
@testing
@click.option("--as-of", metavar="DAY|TABLE", help="Cut the log after this day, or after each user's day in a table.")
@click.option("--sample", type=int, metavar="LAUNCHES", help="Use random users who have about so many launches.")
@click.option("--top", type=int, multiple=True, metavar="K", help="Also report top-K and a row of K (repeatable).")
@click.option("--budget", type=int, multiple=True, metavar="APPS", help="Room for preloading.  [default: 3, 5 and 8]")
@click.option("--details", is_flag=True, help="Also print slices, app frequencies, differences, rows and preloading.")
@click.option("--out", metavar="FILE", help="Write each target's rank under each method.")
@options.as_json
@fitting
@options.log
def evaluate(as_json: bool, details: bool, **arguments: Any) -> None:
    """Backtest methods on LOG: by default `habit`, `personal` and the five rules."""
    evaluation = habitcast.apps.evaluate(**options.on_device(arguments))
    if as_json:
        show_json(evaluation.to_dict())
        return
    show_evaluation(evaluation)
    if details:
        _show_under("Accuracy by kind of target", evaluation.slices)
        _show_under("Accuracy by log2 of the app's share of training launches", evaluation.by("frequency"))
        if len(evaluation.outcomes) > 1:
            _show_under("Leads in points of top-1, with 95% intervals", evaluation.differences)
        _show_under("Percent of launches in a steady row, and slots moved a launch", evaluation.row)
    if details or arguments["budget"]:
        _show_under("Percent of cold starts, and apps loaded a launch", evaluation.preloading)


def show_evaluation(evaluation: "Evaluation") -> None:
    """The main table, and how sure it is that the best method beats the best rule."""
    click.echo(f"Percent of {evaluation.targets.height:,} test launches whose app was ranked in the top 1, 3 and 5")
    scores, headline = evaluation.scores, evaluation.headline
    spread = [f"top{top}_sd" for top in evaluation.tops] if scores["top1_sd"].count() else []
    show_table(headline.hstack(scores.select(*spread, "train_seconds", "predict_seconds")))
    if "top1_no_resumes" in headline.columns:
        click.echo("top1_no_resumes leaves out the launches at which the last app merely came back at unlock.")
    names = scores.sort("top1", descending=True, maintain_order=True)["method"].to_list()
    if len(names) > 1:
        method = next((name for name in names if name not in METHODS.rules), names[0])
        names.remove(method)
        other = next((name for name in names if name in METHODS.rules), names[0])
        lead, low, high = evaluation.difference(method, other)
        bounds = (
            "" if low is None else f" (95% interval {low:+.2f} to {high:+.2f}, by resampling {evaluation.resampled})"
        )
        click.echo(f"{method} against {other}: {lead:+.2f} points of top-1{bounds}.")


def _show_under(title: str, table: "pl.DataFrame") -> None:
    click.echo(f"\n{title}")
    show_table(table)


@apps.command()
@_model
@click.option("--at", metavar="TIME|TABLE", help="The launch's time, or a table of user,time.  [default: any time]")
@click.option("--top", type=click.IntRange(1), default=5, show_default=True, help="Apps for each user.")
@click.option(
    "--learn/--no-learn", default=None, help="Learn from each user's history first.  [default: on without --model]"
)
@click.option("--out", metavar="FILE", help="Write CSV or Parquet.")
@options.log
def predict(**arguments: Any) -> None:
    """Rank each user's next app. Without --model, the built-in weights adapt to each user."""
    ranking = habitcast.apps.predict(**arguments)
    if not arguments["out"]:
        show_table(ranking, rows=25, decimals=3)


@apps.command()
@click.argument("model", required=False)
@click.option("--out", required=True, metavar="FILE", help="The file to write.")
def export(model: str | None, out: str) -> None:
    """Write the folder MODEL, or else the built-in weights, as one file for the phone library."""
    habitcast.apps.export(model, out=out)
    click.echo(f"Saved the model in {out}.", err=True)
