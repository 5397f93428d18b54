"""A trial whose windows are answered by a scheduler replica."""

import asyncio
import copy
import itertools
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING

from nats.aio.client import Client

from schedlab_common.protocol import convert
from schedlab_common.protocol.channel import Channel
from schedlab_common.protocol.deadlines import Deadlines
from schedlab_common.protocol.errors import MalformedMessage, ReplicaLost
from schedlab_common.protocol.need import Need
from schedlab_common.protocol.search import find_replica
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.protocol.decisions import Reply
from schedlab_core.protocol.features import RUN_AHEAD
from schedlab_core.records import Records

if TYPE_CHECKING:
    from schedlab_core.trial import Trial

__all__ = ["Deadlines", "drive_trial"]

_ROWS_ON_LOOP = 20_000
"""An engine step over more events and decisions than this takes a thread."""
_OPEN_ATTEMPTS = 3


async def drive_trial(
    nc: Client,
    trial: "Trial",
    *,
    name: str = "",
    user: str = "",
    mark: Callable[[int], None] | None = None,
    deadlines: Deadlines = Deadlines(),  # noqa: B008 (it is frozen)
) -> str:
    """Answer all of a trial's windows, and name the replica. Cancel the task to cancel the trial.

    `mark` is called once with each of the time points 5 (scheduler asked), 6 (accepted) and 7
    (first event). Raises TrialError if the trial would fail again, and ReplicaLost if not.
    """
    mark = mark or (lambda point: None)
    need = Need(trial.opening.policy, trial.opening.scheduler, trial.opening.features)
    opening = await asyncio.to_thread(convert.opening_request, trial.opening)
    request = wire.OpenRequest(
        policy=need.policy,
        scheduler=need.scheduler,
        features=sorted(need.features),
        order=trial.opening.scheduling.order_name,
        trial=name,
        user=user,
    )
    mark(5)
    for attempt in itertools.count(1):
        accepted = await find_replica(nc, need, request, deadlines)
        if attempt == 1:
            mark(6)
        async with Channel(nc, accepted, need, deadlines) as channel:
            try:
                try:
                    await channel.ask(_as_wanted(opening, accepted), "acknowledged")
                except ReplicaLost:
                    if attempt < _OPEN_ATTEMPTS:
                        continue  # the engine has not moved, so another replica can begin
                    raise
                await _answer_windows(channel, trial, mark, RUN_AHEAD in accepted.features)
                return channel.replica
            except MalformedMessage as error:
                raise MalformedMessage(
                    f"{channel.description} sent a malformed answer: {error}"
                ) from None
    raise AssertionError("the count is endless")


def _as_wanted(opening: wire.TrialRequest, accepted: wire.OpenResponse) -> wire.TrialRequest:
    """Unasked, task columns could make an opening too large for a replica that takes no parts."""
    if accepted.wants_task_columns or not opening.opening.task_columns:
        return opening
    bare = copy.copy(opening)
    bare.opening.ClearField("task_columns")
    return bare


async def _answer_windows(
    channel: Channel, trial: "Trial", mark: Callable[[int], None], runs_ahead: bool
) -> None:
    windows = trial.windows(run_ahead=runs_ahead)
    # The first step may load kernels.
    window = await asyncio.to_thread(lambda: next(windows, None))
    mark(7)
    while window is not None:
        response = await channel.ask(convert.window_request(window, sparse=runs_ahead), "reply")
        reply = convert.read_reply(response.reply)
        if len(window) + len(reply.decisions) <= _ROWS_ON_LOOP:
            window = _step(windows, reply)
        else:
            window = await asyncio.to_thread(_step, windows, reply)


def _step(windows: Generator[Records, Reply, None], reply: Reply) -> Records | None:
    try:
        return windows.send(reply)
    except StopIteration:
        return None
