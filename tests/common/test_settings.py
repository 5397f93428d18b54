import pytest

from schedlab_common.settings import Names, StoreSettings, read_settings
from schedlab_core.errors import InputError


class Settings(StoreSettings):
    """A service."""

    policy: Names = []  # noqa: RUF012


def read(*arguments):
    return read_settings(Settings, "service", arguments)


def test_a_flag_beats_a_variable_which_beats_the_default(monkeypatch):
    monkeypatch.setenv("SCHEDLAB_HOST", "from-variable")
    monkeypatch.setenv("SCHEDLAB_HEALTH_PORT", "81")
    monkeypatch.setenv("SCHEDLAB_LOG_LEVEL", "")
    settings = read("--host", "from-flag")
    assert (settings.host, settings.health_port, settings.log_level) == ("from-flag", 81, "info")


def test_lists_come_after_a_flag_repeated_or_with_commas(monkeypatch):
    assert read("--policy", "a", "b", "--policy", "c").policy == ["a", "b", "c"]
    monkeypatch.setenv("SCHEDLAB_POLICY", "a, b")
    assert read().policy == ["a", "b"]


def test_a_bad_value_names_its_flag_and_variable():
    with pytest.raises(InputError, match=r"--health-port \(SCHEDLAB_HEALTH_PORT\): .* 65535"):
        read("--health-port", "70000")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--nats-password", "hunter2"],
        ["--nats-token=hunter2"],
        ["--database-password", "hunter2"],
        ["--nats-url", "nats://user:hunter2@127.0.0.1:4222"],
        ["--nats-url", "nats://hunter2@127.0.0.1:4222"],
        ["--database-url", "postgresql://user:hunter2@127.0.0.1/db"],
        ["--database-url", "postgresql://127.0.0.1/db?password=hunter2"],
    ],
    ids=" ".join,
)
def test_a_secret_is_refused_as_a_flag_and_not_repeated(arguments):
    with pytest.raises(InputError) as refusal:
        read(*arguments)
    assert arguments[0].partition("=")[0] in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_secret_is_taken_from_a_variable_and_not_shown(monkeypatch):
    monkeypatch.setenv("SCHEDLAB_NATS_PASSWORD", "hunter2")
    settings = read("--database-url", "postgresql://user@127.0.0.1/db")
    assert settings.nats_password.get_secret_value() == "hunter2"
    assert "hunter2" not in repr(settings)
