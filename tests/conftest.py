from contextlib import contextmanager, nullcontext

import pytest
from click.testing import CliRunner
from hypothesis import settings

from habitcast.cli.main import main
from habitcast.core.errors import on_command_line

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _messages_name_flags(request):
    """Tests quote messages as they are written, with flags. Those marked `keywords` see them as Python callers do."""
    with nullcontext() if request.node.get_closest_marker("keywords") else on_command_line():
        yield


@pytest.fixture
def cli():
    """Run a command line, check its exit status and return click's result."""

    def run(*words, status=0):
        result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def in_partitions():
    """Within `with in_partitions(rows)`, a log of more rows than that counts as too large for memory."""

    @contextmanager
    def limit(rows):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("habitcast.log.partitions.storage.MEMORY_ROWS", rows)
            patch.setattr("habitcast.log.planning.rows.BATCH", rows // 2)
            yield

    return limit
