"""Where submissions are checked: in child processes, and by turns among users.

Most checks take milliseconds. One that needs more time or memory than the quick lane gives starts
over in the slow lane, so no quick check waits for a slow one.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from schedlab_common.fork_server import start_fork_server
from schedlab_core.admission.check import Limits
from schedlab_core.errors import TooLarge
from schedlab_core.memory import MIB, MemoryLimit, shown, total_memory
from schedlab_gateway import checker
from schedlab_gateway.checker import Allowance, Checker
from schedlab_gateway.settings import GatewaySettings

A = TypeVar("A")
T = TypeVar("T")

_QUICK = Allowance(room=128 * MIB, seconds=10, cpu_seconds=2)
_SLOW_SHARE = 0.4
"""Of the machine's memory, for each of the slow lane's two places."""
_MOST_WAITING = 200
"""Of one user's submissions, each of which holds its request in memory."""


class _OutOfTime(Exception):
    pass


class Check:
    """A checker's process. Calls raise MemoryError or _OutOfTime when it outgrows its lane."""

    def __init__(self, context: Any, limits: Limits, allowance: Allowance) -> None:
        self.room, self._allowance = allowance.room, allowance
        self._seconds = allowance.seconds
        self._pipe, self._far_end = context.Pipe()
        arguments = (self._far_end, limits, allowance)
        self._process = context.Process(target=checker.serve, args=arguments, daemon=True)
        self._thread = ThreadPoolExecutor(1, "check")

    async def begin(self) -> None:
        """Makes it ready for a submission."""
        self._seconds = self._allowance.seconds
        if not self._process.pid:
            await asyncio.wrap_future(self._thread.submit(self._process.start))
            self._far_end.close()

    async def call(self, method: Callable[[Checker, A], T], argument: A) -> T:
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            async with asyncio.timeout(self._seconds):
                answer: T = await loop.run_in_executor(self._thread, self._ask, method, argument)
        except TimeoutError:
            raise _OutOfTime from None
        self._seconds -= loop.time() - began
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self._kill()
        self._thread.submit(self._clear_up)
        self._thread.shutdown(wait=False)

    def _ask(self, *request: object) -> Any:
        try:
            self._pipe.send(request)
            return self._pipe.recv()
        except (EOFError, OSError):  # it was killed for its CPU time or its memory
            return MemoryError()

    def _kill(self) -> None:
        if self._process.is_alive():
            self._process.kill()

    def _clear_up(self) -> None:
        self._kill()  # it may have been starting
        self._pipe.close()
        self._far_end.close()
        if self._process.pid:
            self._process.join()


class Lane:
    """A user waits for a share of their own first, so the line for the places goes by user."""

    def __init__(self, places: int, per_user: int) -> None:
        self._places, self._per_user = asyncio.Semaphore(places), per_user
        self._shares: dict[str, asyncio.Semaphore] = {}
        self._present: Counter[str] = Counter()

    @asynccontextmanager
    async def turn(self, user: str) -> AsyncIterator[None]:
        if self._present[user] >= _MOST_WAITING:
            raise TooLarge(
                f"{_MOST_WAITING} of your submissions are waiting to be checked, which is the "
                "limit; send more when those are answered"
            )
        self._present[user] += 1
        try:
            async with (
                self._shares.setdefault(user, asyncio.Semaphore(self._per_user)),
                self._places,
            ):
                yield
        finally:
            self._present[user] -= 1
            if not self._present[user]:
                del self._present[user], self._shares[user]


class Checks:
    def __init__(self, settings: GatewaySettings) -> None:
        most = settings.max_trial_mib * MIB
        memory = MemoryLimit(most, f"this gateway's limit is {shown(most)} (--max-trial-mib)")
        self.limits = Limits(memory, settings.max_nodes, settings.max_tasks, settings.max_queues)
        self._most = Allowance(int(min(most, total_memory() * _SLOW_SHARE)), settings.max_check_s)
        self._quick, self._slow = Lane(places=4, per_user=2), Lane(places=2, per_user=1)
        self._spare: Check | None = None
        """Of the quick lane. A new process costs more than most checks do."""
        self._context = start_fork_server("schedlab_gateway.checker_start")

    async def run(self, user: str, work: Callable[[Check], Awaitable[T]]) -> T:
        """Cancelling this kills the check."""
        with suppress(MemoryError, _OutOfTime):
            async with self._quick.turn(user):
                return await self._try(work, _QUICK)
        try:
            async with self._slow.turn(user):
                return await self._try(work, self._most)
        except MemoryError:
            raise TooLarge(
                "checking the experiment and its files took more than the "
                f"{shown(self._most.room)} that this gateway has for it; send smaller files, or "
                "split the run"
            ) from None
        except _OutOfTime:
            raise TooLarge(
                "checking the experiment and its files took more than this gateway's limit of "
                f"{self._most.seconds:g} s (--max-check-s); send smaller files, or split the run"
            ) from None

    async def _try(self, work: Callable[[Check], Awaitable[T]], allowance: Allowance) -> T:
        check = None
        if allowance is _QUICK:
            check, self._spare = self._spare, None
        check = check or Check(self._context, self.limits, allowance)
        try:
            await check.begin()
            result = await work(check)
        except BaseException:
            check.close()
            raise
        if allowance is _QUICK and not self._spare:
            self._spare = check
        else:
            check.close()
        return result
