"""Text that a spreadsheet would run as a formula: escaped on the way out, restored on the way in."""

import polars as pl

_FORMULA = r"^'*(\s*[=@+-]|[\t\r])"
# Phone numbers and base64 ids can call no function, and other tools must be able to join on them as they are.
_PLAIN_ID = r"^'*[+-]([0-9 .()-]*|[\w-]{3,}|[\w+/-]{7,}|[\w+/-]*={1,2})$"


def escape(text: pl.Expr) -> pl.Expr:
    """Put a quote before a formula, and one more before text that only looks escaped, so `restore` is exact."""
    return pl.when(_is_formula(text)).then("'" + text).otherwise(text)


def restore(text: pl.Expr) -> pl.Expr:
    """Undo `escape`."""
    return pl.when(_is_formula(text)).then(text.str.strip_prefix("'")).otherwise(text)


def _is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_ID)
