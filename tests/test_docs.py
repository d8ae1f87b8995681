"""The docs' examples run, their command lines parse, and their links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

import habitcast
from habitcast.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [(language, code) for language, code in FENCED.findall(page.read_text()) if language in languages]


def command_lines(code):
    lines = code.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("habitcast ")]


def pages_with(*languages):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, *languages)], ids=lambda p: p.name)


@pages_with("python", "sh")
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    habitcast.simulate(users=20, days=28, settings={"launches_per_day": 8}, out="exports/events.csv")
    names = {}
    for language, code in blocks(page, "python", "sh"):
        if language == "sh":
            for words in command_lines(code):
                cli(*words)
        elif "import spark" not in code:  # that one needs a cluster and a bucket
            exec(compile(code, str(page), "exec"), names)


@pages_with("", "text")
def test_command_lines_that_are_too_slow_to_run_parse(page):
    for words in (words for _, code in blocks(page, "", "text") for words in command_lines(code)):
        command = main
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        known = {flag for option in command.params for flag in option.opts}
        assert {word for word in words if word.startswith("--")} <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_source_files_that_are_named_exist(page):
    files = [path for home in ("src", "tests", "scripts", "benchmarks") for path in (ROOT / home).rglob("*.py")]
    named = re.findall(r"`([\w/]+\.py)`", page.read_text())
    assert [name for name in named if not any(file.match(name) for file in files)] == []


def test_the_reference_page_follows_the_docstrings():
    writer = runpy.run_path(ROOT / "scripts" / "write_reference.py")
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"](), "Run: make docs"
