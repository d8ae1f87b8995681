"""The `habitcast` command."""

import gc
import io
import sys
from typing import Any

import click

from habitcast.cli.apps import apps
from habitcast.cli.log import convert, inspect, simulate
from habitcast.cli.report import demo, report
from habitcast.cli.retention import retention
from habitcast.cli.study import study
from habitcast.core.errors import InputError, on_command_line
from habitcast.core.imports import do_without
from habitcast.core.threads import pool_memory


class _Shell(click.Group):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        # Redirected output is otherwise in Windows' code page, which has no room for most ids.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        # On Windows, Click would expand a quoted glob, and the * of --activity "*", into file names.
        keywords["windows_expand_args"] = False
        return super().main(*arguments, **keywords)

    def invoke(self, ctx: click.Context) -> Any:
        with on_command_line():
            try:
                return super().invoke(ctx)
            except InputError as error:
                click.echo(f"Error: {error}", err=True)
                ctx.exit(2)


@click.group(cls=_Shell, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="habitcast")
def main() -> None:
    """Forecast each user's next app, and their active days in the coming week, from a raw usage log."""


def run() -> None:
    """The command as a process of its own, which may be set up in ways that a host program would not want."""
    pool_memory()
    # LightGBM imports these if it can, only to offer them its own classes. That takes most of a second.
    do_without("sklearn", "pandas", "dask")
    try:
        main()
    finally:
        gc.freeze()  # The interpreter would otherwise search every object for cycles on its way out.


main.add_command(demo)
main.add_command(report)
main.add_command(inspect)
main.add_command(convert)
main.add_command(retention)
main.add_command(simulate)
main.add_command(apps)
apps.add_command(study)
