"""What `schedlab telemetry serve` answers."""

import asyncio

from starlette.applications import Starlette

from schedlab_common.tokens import TokensFile
from schedlab_common.web import NEEDS_A_TOKEN, text_app
from schedlab_core.telemetry.replay import Replay


def exporter(replay: Replay, tokens: TokensFile | None) -> Starlette:
    async def scrape() -> tuple[int, bytes]:
        return 200, await asyncio.to_thread(replay.render)

    async def refusal(authorization: str | None) -> tuple[int, bytes] | None:
        return NEEDS_A_TOKEN if tokens and not tokens.holder(authorization) else None

    return text_app(dict.fromkeys(("/metrics", "/telemetry", "/"), scrape), refusal)
