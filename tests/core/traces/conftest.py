import pytest

from schedlab_core.errors import InputError
from schedlab_core.traces.options import ReadOptions
from schedlab_core.traces.read import read_trace


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes from a file whose name says nothing of its format."""

    def read(content, **options):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trace(path, ReadOptions(**options), "input")

    return read


@pytest.fixture
def refusal(read):
    """The message with which this content is refused."""

    def refusal(content, **options):
        with pytest.raises(InputError) as error:
            read(content, **options)
        return str(error.value)

    return refusal
