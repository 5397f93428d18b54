import asyncio

from schedlab_common import web
from tests.support.servers import free_port


async def test_a_silent_connection_is_closed_and_a_slow_answer_is_not(monkeypatch):
    async def slow():
        silent, unused = await asyncio.open_connection("127.0.0.1", port)
        assert await silent.read() == b""
        unused.close()
        return 200, b"at last"

    monkeypatch.setattr(web, "_SILENCE_S", 0.5)
    async with web.serve_http("127.0.0.1", port := free_port(), {"/slow": slow}):
        answer, asking = await asyncio.open_connection("127.0.0.1", port)
        asking.write(b"GET /slow HTTP/1.0\r\n\r\n")
        assert (await answer.read()).endswith(b"at last")
        asking.close()
