import pytest


@pytest.fixture
def save(tmp_path):
    """Write text or bytes under the test's folder and return the path."""

    def write(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
