import pytest

from schedlab_common.settings import read_settings
from schedlab_core.errors import InputError
from schedlab_gateway.access import Caller, Tokens
from schedlab_gateway.settings import GatewaySettings

SECRET = "0123456789abcdef"


def test_a_tokens_file_may_have_comments_and_windows_line_ends(tmp_path):
    path = tmp_path / "tokens"
    path.write_bytes(f"\ufeff# team\r\n\r\nops  {SECRET}\tadmin\r\nteam-a x{SECRET}".encode())
    tokens = Tokens(path)
    assert tokens.identify(f"Bearer {SECRET}") == Caller("ops", admin=True)
    assert tokens.identify(f"bearer x{SECRET}") == Caller("team-a", admin=False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SECRET, "line 1: write `NAME TOKEN`"),
        (f"ops {SECRET} root", "line 1: write `NAME TOKEN`"),
        ("ops short", "line 1: a token is 16 or more"),
        (f"a {SECRET}\nb {SECRET}", "line 2: an earlier line has the same token"),
        ("# nobody yet", "holds no token"),
    ],
)
def test_a_bad_tokens_file_gets_its_line_and_keeps_its_secret(tmp_path, text, cause):
    path = tmp_path / "tokens"
    path.write_text(text)
    with pytest.raises(InputError, match=cause) as refusal:
        Tokens(path)
    assert SECRET not in str(refusal.value)


def read(*arguments):
    return read_settings(GatewaySettings, "schedlab-gateway", arguments)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "gateway.example"])
def test_beyond_loopback_takes_tokens_or_leave(host):
    with pytest.raises(InputError, match="--tokens-file, or --allow-anonymous"):
        read("--host", host)
    assert read("--host", host, "--allow-anonymous").host == host
    assert read("--host", host, "--tokens-file", __file__).host == host


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "localhost"])
def test_loopback_takes_neither(host):
    assert read("--host", host).on_loopback
