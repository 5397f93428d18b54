import pytest

from schedlab_common.listening import host_and_port, local_host


@pytest.mark.parametrize(
    ("host", "address"),
    [
        ("0.0.0.0", "127.0.0.1:80"),
        ("::", "127.0.0.1:80"),
        ("::1", "[::1]:80"),
        ("hub.example", "hub.example:80"),
    ],
)
def test_only_a_wildcard_is_reached_at_another_host(host, address):
    assert host_and_port(local_host(host), 80) == address
