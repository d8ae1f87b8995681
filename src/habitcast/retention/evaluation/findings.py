"""An evaluation's verdicts in words."""

import polars as pl

from habitcast.retention.methods import METHODS


def on_error(method: str, rule: str, difference: float, low: float, high: float, **_: object) -> str:
    """Who had the higher score, and by how much."""
    winner, loser = method, f"the best rule, {rule},"
    if difference < 0:
        winner, loser, low, high = f"The rule {rule}", method, -high, -low
    doubt = "" if low > 0 else ", which could be chance"
    if abs(difference) < 0.005:
        return f"{method} and the best rule, {rule}, have the same score."
    return f"{winner} beats {loser} by {abs(difference):.2f} points (95% interval {low:.2f} to {high:.2f}){doubt}."


def where_sparse(method: str, scores: pl.DataFrame, totals: pl.DataFrame) -> list[str]:
    """How well leavers were ranked and whether the totals held: what counts when nearly every forecast is 0."""
    sentences = []
    ranking = dict(scores.select("method", "churn_auc").drop_nulls().iter_rows())
    if method in ranking:
        rule = max((name for name in METHODS.rules if name in ranking), key=ranking.__getitem__, default=None)
        against = f", against {ranking[rule]:.3f} for the best rule at that, {rule}" if rule else ""
        sentences.append(
            f"Nearly every forecast is 0, so the score says little. {method} ranks leavers with an AUC of "
            f"{ranking[method]:.3f}{against}."
        )
    if errors := totals.filter(method=method)["error"].drop_nulls().to_list():
        sentences.append(f"{method}'s total of active days was off by up to {max(map(abs, errors)):.0%}.")
    return sentences
