"""Write docs/reference.md from the docstrings of the public verbs and classes: python scripts/write_reference.py"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
PACKAGES = ("habitcast", "habitcast.retention", "habitcast.apps", "habitcast.spark")
OPENING = """# Python reference

Every public verb and class. `make docs` writes this page from their docstrings, whose examples the tests run.
Results are Polars tables, and bad input raises `habitcast.InputError`."""
_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises):\n((?: +.*\n?)+)", re.MULTILINE)
_EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)


def public() -> Iterator[tuple[str, object]]:
    """Each verb and class under its full name, with a package's verbs first."""
    for package in map(import_module, PACKAGES):
        found = {name: getattr(package, name) for name in package.__all__}
        for kind in (inspect.isfunction, inspect.isclass):
            yield from ((f"{package.__name__}.{name}", thing) for name, thing in found.items() if kind(thing))


def page() -> str:
    parts, package = [OPENING], None
    for name, thing in public():
        if package != (package := name.rpartition(".")[0]):
            parts.append(f"## {package}")
        parts.append(f"### {name.removeprefix('habitcast.')}")
        if inspect.isfunction(thing) or "Args:" in thing.__doc__:
            parts.append(f"```text\n{_call(name, thing)}\n```")
        parts += [_markdown(thing), *(_members(thing) if inspect.isclass(thing) else ())]
    return "\n\n".join(parts) + "\n"


def _members(owner: type) -> Iterator[str]:
    for name, member in vars(owner).items():
        member = getattr(member, "__func__", member)
        if name.startswith("_") or not isinstance(member, property | cached_property | type(_members)):
            continue
        if member.__doc__:
            yield f"**`{_call(name, member) if inspect.isfunction(member) else name}`**: {_markdown(member)}"


def _call(name: str, function: object) -> str:
    given = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name not in ("self", "cls")]
    return textwrap.fill(f"{name}{inspect.Signature(bare)}", 110, subsequent_indent="    ", break_on_hyphens=False)


def _markdown(thing: object) -> str:
    text = _SECTION.sub(_section, inspect.cleandoc(thing.__doc__) + "\n")
    return _EXAMPLE.sub(lambda example: f"```pycon\n{example[0]}\n```", text).strip()


def _section(found: re.Match[str]) -> str:
    title, body = found[1], textwrap.dedent(found[2])
    if title in ("Returns", "Raises"):
        return f"{title}: {body}"
    return re.sub(r"^([*\w, ]+):", r"- `\1`:", re.sub(r"\n +", " ", body), flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
