import pytest

from schedlab_common.settings import StoreSettings
from schedlab_common.store.database import Database, DatabaseUnavailable
from tests.support.servers import free_port


async def test_readiness_names_no_host_and_the_log_does(caplog):
    url = f"postgresql://schedlab@127.0.0.1:{free_port()}/schedlab"
    database = Database(StoreSettings(database_url=url))
    with pytest.raises(DatabaseUnavailable, match=r"^not available$"):
        await database.check()
    database.close()
    assert "127.0.0.1" in caplog.text
