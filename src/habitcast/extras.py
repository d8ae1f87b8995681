"""The optional parts of an install."""

from importlib.util import find_spec

from habitcast.errors import InputError

EXTRAS = {
    "train": ("torch", "onnx"),
    "wsdm": ("torch", "onnx", "xgboost", "catboost", "ydf"),
    "spark": ("pyspark",),
}


def installed(extra: str) -> bool:
    """Whether every library of `extra` is present."""
    return all(find_spec(module) for module in EXTRAS[extra])


def require(extra: str, purpose: str) -> None:
    """Stop with the install command unless every library of `extra` is present."""
    if not installed(extra):
        raise InputError(
            f"{purpose} needs the '{extra}' extra. In the habitcast checkout, run: pip install \".[{extra}]\""
        )
