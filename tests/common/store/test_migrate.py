import subprocess
import sys
from pathlib import Path

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from schedlab_common.settings import StoreSettings
from schedlab_common.store.database import Database
from schedlab_common.store.migrate import migrate
from schedlab_common.store.schema import metadata
from schedlab_core.errors import InputError
from tests.support.servers import wait_until


def differences(database):
    with database.transaction(write=False) as db:
        return compare_metadata(MigrationContext.configure(db), metadata)


def test_the_models_match_the_schema_migrated_from_empty(database):
    assert len(differences(database)) >= len(metadata.tables)
    migrate(database)
    assert differences(database) == []
    inspector = sqlalchemy.inspect(database.engine)
    for name, table in metadata.tables.items():  # Alembic does not compare primary keys.
        found = inspector.get_pk_constraint(name)["constrained_columns"]
        assert found == table.primary_key.columns.keys()


def test_two_migrations_at_once_do_no_harm(database, database_url):
    program = Path(sys.executable).with_name("schedlab-gateway")
    command = [program, "migrate", "--database-url", database_url]
    with database.transaction(write=True):  # Holds both at the lock, to let them go together.
        both = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
        wait_until(lambda: _both_wait(database, both), "both to reach the database")
    for process in both:
        _, log = process.communicate(timeout=120)
        assert process.returncode == 0, log
    assert differences(database) == []
    with database.transaction(write=False) as db:
        assert len(db.exec_driver_sql("SELECT * FROM alembic_version").all()) == 1


def _both_wait(database, processes):
    import psutil

    def has_it_open(pid):
        process = psutil.Process(pid)
        files = [file.path for file in process.open_files()]
        return database.engine.url.database in files or process.net_connections()

    return all(has_it_open(process.pid) for process in processes)


def test_a_database_of_a_later_release_is_refused(database):
    migrate(database)
    with database.transaction(write=True) as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match=r"schema 9999.*upgrade schedlab"):
        migrate(database)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    path, text = tmp_path / "notes.txt", "Not a database.\n" * 100
    path.write_text(text)
    with pytest.raises(InputError, match="not a database"):
        migrate(Database(StoreSettings(database_url=f"sqlite:///{path}")))
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("user:hunter2", "cannot read it"),
        ("mysql://user:hunter2@127.0.0.1/db", "mysql is not supported"),
        ("sqlite://", "names no file"),
        ("sqlite:///no/such/folder/schedlab.db", "folder that exists"),
    ],
)
def test_a_bad_url_gets_its_cause_and_keeps_its_secret(url, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        Database(StoreSettings(database_url=url))
    assert "hunter2" not in str(refusal.value)
