import pytest

from schedlab_common.settings import StoreSettings
from schedlab_common.store.database import Database


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """Of an empty database."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/schedlab.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def database(database_url):
    database = Database(StoreSettings(database_url=database_url))
    yield database
    database.close()
