"""A scheduler replica: which trials it takes, and when it lets go of them."""

import asyncio
import contextlib
import itertools
import json
import logging
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from schedlab_common.bus import BUS_ERRORS
from schedlab_common.protocol import subjects
from schedlab_common.protocol.errors import MalformedMessage
from schedlab_common.protocol.need import Need
from schedlab_common.protocol.parts import parse
from schedlab_common.wire import scheduler_pb2 as wire
from schedlab_core.errors import InputError
from schedlab_core.plugins.policies import PolicyInfo, describe
from schedlab_core.policies import registry
from schedlab_core.protocol.features import FEATURES, RUN_AHEAD
from schedlab_core.scheduling.orders.registry import check_order, plugin_orders
from schedlab_core.scheduling.registry import (
    BUILT_IN_SCHEDULERS,
    describe_scheduler,
    scheduler_names,
)
from schedlab_scheduler.hosts import BuiltInHost
from schedlab_scheduler.places import Claim, Places
from schedlab_scheduler.plugin_host import PluginHost, ProcessPool
from schedlab_scheduler.session import Session, need_of

log = logging.getLogger(__name__)

_UNCLAIMED_S = 3
"""A trial that is accepted but sends nothing was most likely given to another replica."""


@dataclass(frozen=True)
class Limits:
    trials: int
    plugin_trials: int
    """Of each plugin."""
    idle_s: float


class Replica:
    """Hosts every scheduler with each of `policies`. The `plugins` must have been loaded."""

    def __init__(
        self,
        nc: Client,
        name: str,
        policies: Sequence[str],
        plugins: Sequence[Path],
        limits: Limits,
    ) -> None:
        self._nc = nc
        self._name = name
        self._policies = policies
        self.schedulers = scheduler_names()
        self._limits = limits
        self._places = Places(limits.trials, limits.plugin_trials)
        self._plugin_orders = plugin_orders()
        self._processes = ProcessPool(plugins)
        self._prefix = f"{subjects.EVENTS}.{secrets.token_hex(6)}"
        self._numbers = itertools.count()
        self._sessions: dict[str, Session] = {}
        """By private subject."""
        self._offers: list[Subscription] = []
        self._stopping = False

    async def start(self) -> None:
        needs = [Need(policy, name) for policy in self._policies for name in self.schedulers]
        if self._plugin_orders or any(map(self._plugin_of, needs)):
            self._processes.give_back(await self._processes.take())
        self._events = await self._nc.subscribe(f"{self._prefix}.*", cb=self._on_request)
        self._offers = [await self._nc.subscribe(subjects.REPLICAS, cb=self._on_query)]
        for policy, scheduler in itertools.product(self._policies, [None, *self.schedulers]):
            subject, group = subjects.open_subject(policy, scheduler), subjects.queue_group(policy)
            self._offers.append(await self._nc.subscribe(subject, group, cb=self._on_open))
        with contextlib.suppress(*BUS_ERRORS):
            await self._nc.flush()

    async def drop_idle_trials(self) -> None:
        """A simulator that waits for an answer asks again every second; a dead one does not."""
        while True:
            await asyncio.sleep(min(1, self._limits.idle_s / 4))
            now = time.monotonic()
            for subject, session in list(self._sessions.items()):
                if session.sequence and now - session.heard_at > self._limits.idle_s:
                    log.warning("dropped an abandoned trial", extra=session.log_fields)
                    self._drop(subject)
                elif not session.sequence and now - session.heard_at > _UNCLAIMED_S:
                    self._drop(subject)

    async def stop(self, grace_s: float) -> None:
        """Takes no more trials, finishes those that end within `grace_s`, hands back the rest."""
        self._stopping = True
        with contextlib.suppress(*BUS_ERRORS):
            for offer in self._offers:
                await offer.unsubscribe()
        deadline = time.monotonic() + grace_s
        while self._sessions and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        unfinished = [self._drop(subject) for subject in list(self._sessions)]
        with contextlib.suppress(*BUS_ERRORS):
            for session in unfinished:
                log.info("handed back a trial", extra=session.log_fields)
                await session.hand_back()
            if unfinished:  # those between two windows hear of it when they next ask
                await asyncio.sleep(0.5)
            await self._events.unsubscribe()
        await self._processes.close()

    async def _on_query(self, message: Msg) -> None:
        status = wire.ReplicaStatus(
            replica=self._name,
            policies=[wire.HostedPolicy(**_listed(describe(name))) for name in self._policies],
            schedulers=[
                wire.HostedScheduler(**_listed(describe_scheduler(name)))
                for name in self.schedulers
            ],
            orders=self._plugin_orders,
            features=sorted(FEATURES),
            open_trials=len(self._sessions),
        )
        if message.reply:
            await self._nc.publish(message.reply, status.SerializeToString())

    async def _on_open(self, message: Msg) -> None:
        if not message.reply:
            return
        try:
            response = self._admit(parse(wire.OpenRequest, message.data))
        except (InputError, MalformedMessage) as error:
            response = wire.OpenResponse(declined=str(error))
        response.replica = self._name
        await self._nc.publish(message.reply, response.SerializeToString())

    def _admit(self, request: wire.OpenRequest) -> wire.OpenResponse:
        need = need_of(request)
        if need.policy not in self._policies:
            raise InputError(f"it does not host policy {need.policy[:100]!r}")
        if need.scheduler not in self.schedulers:
            raise InputError(f"it does not host scheduler {need.scheduler[:100]!r}")
        if lacking := need.features - FEATURES:
            raise InputError(f"it lacks the feature {min(lacking)[:100]!r}")
        check_order(request.order)
        plugin = self._plugin_of(need, request.order)
        claim = Claim(request.user, request.trial.rpartition("/")[0], plugin)
        held = [session.claim for session in self._sessions.values()]
        if self._stopping or not self._places.grant(claim, held):
            return wire.OpenResponse(busy=True)
        host = PluginHost(self._processes, need.name) if plugin else BuiltInHost()
        subject = f"{self._prefix}.{next(self._numbers)}"
        self._sessions[subject] = session = Session(self._nc, request, claim, host)
        log.debug("took a trial", extra=session.log_fields)
        return wire.OpenResponse(
            subject=subject, features=[*request.features, RUN_AHEAD], wants_task_columns=True
        )

    def _plugin_of(self, need: Need, order: str = "") -> str | None:
        """What a trial counts against under --plugin-trials; None if all its parts are built in."""
        if need.scheduler not in BUILT_IN_SCHEDULERS:
            return f"scheduler {need.scheduler}"
        if need.policy not in registry.BUILT_IN or order in self._plugin_orders:
            return f"policy {need.policy}"
        return None

    async def _on_request(self, message: Msg) -> None:
        try:
            request = parse(wire.TrialRequest, message.data)
        except MalformedMessage as error:
            log.warning("ignored a request: %s", error)
            return
        session = self._sessions.get(message.subject)
        if request.close:
            if session:
                self._drop(message.subject)
        elif message.reply and session:
            await session.receive(request, message.reply)
        elif message.reply:
            gone = wire.Gone(handed_back=self._stopping)
            response = wire.TrialResponse(sequence=request.sequence, gone=gone)
            await self._nc.publish(message.reply, response.SerializeToString())

    def _drop(self, subject: str) -> Session:
        session = self._sessions.pop(subject)
        session.close()
        return session


def _listed(info: PolicyInfo) -> dict[str, str]:
    params = json.dumps(info.params, default=repr)
    return {"name": info.name, "summary": info.summary, "params_json": params}
