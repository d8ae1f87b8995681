"""The one error that callers handle, and the checks for what a machine may lack."""

from importlib.util import find_spec

EXTRAS = {
    "train": ("torch", "onnx"),
    "wsdm": ("torch", "onnx", "xgboost", "catboost", "ydf"),
    "spark": ("pyspark",),
}


class InputError(ValueError):
    """Something the caller can put right. The message names the cause and the remedy."""


def installed(extra: str) -> bool:
    """Whether every library of `extra` is present."""
    return all(find_spec(module) for module in EXTRAS[extra])


def require(extra: str, purpose: str) -> None:
    """Stop with the install command unless every library of `extra` is present."""
    if not installed(extra):
        raise InputError(
            f"{purpose} needs the '{extra}' extra. In the habitcast checkout, run: pip install \".[{extra}]\""
        )


def check_device(device: str) -> None:
    """Refuse a GPU that is not there, before any time goes into training."""
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here. Install its CUDA build, or leave out --device.")
