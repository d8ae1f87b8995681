from contextlib import contextmanager

import pytest
from click.testing import CliRunner
from hypothesis import settings

from habitcast.cli.main import main

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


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
