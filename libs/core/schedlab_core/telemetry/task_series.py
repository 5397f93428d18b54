"""Tasks and queues as Prometheus series, under the names of kube-state-metrics and PaddleFlow.

PaddleFlow's are those of its release 0.14.6.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from schedlab_core.memory import MIB
from schedlab_core.records import Floats, Ints
from schedlab_core.telemetry.exposition import Family, Samples, join, label_text
from schedlab_core.telemetry.lookup import keys_of, ranges
from schedlab_core.telemetry.noise import mix, uuid_text
from schedlab_core.telemetry.record import Record, column, matches
from schedlab_core.telemetry.sampling import uneven_blocks

LINGER_S = 3600
"""How long the times of a task that has ended stay on show."""
_FINISHED_STATUS = {"completed": "succeeded", "failed": "failed", "rejected": "failed"}
_BACK_TO_THE_QUEUE = ("preempted", "interrupted", "suspended")


class _Returns:
    """The stretches that tasks spend in the queue after a preemption, a fault or a suspension."""

    def __init__(self, record: Record, ended: Floats) -> None:
        leads = np.flatnonzero(record.first_workers == 0)
        leads = leads[np.argsort(record.task_row[leads], kind="stable")]
        task = record.task_row[leads]
        starts_again = task == np.append(task[1:], -1)
        until = np.where(starts_again, np.roll(record.started_s[leads], -1), ended[task])
        stopped = matches(record.placements, "outcome", _BACK_TO_THE_QUEUE)[leads]
        self._task, self._since = task[stopped], record.ended_s[leads][stopped]
        self._length = np.minimum(until[stopped], record.end_s) - self._since
        self._keys = keys_of(self._task, self._since)
        # In microseconds, so that one task's total is exact whatever came before it.
        totals = np.append(0, np.rint(1e6 * self._length).astype(np.int64).cumsum())
        self._earlier = (totals[:-1] - totals[np.searchsorted(self._task, self._task)]) / 1e6

    def waited(self, tasks: Ints, times: Floats) -> Floats:
        """Return the seconds that each task has spent back in the queue by its time."""
        if not len(self._task):
            return np.zeros(len(tasks))
        last = np.searchsorted(self._keys, keys_of(tasks, times), side="right") - 1
        seconds = self._earlier[last] + np.minimum(times - self._since[last], self._length[last])
        return np.where((last >= 0) & (self._task[last] == tasks), seconds, 0)


def _rejected_s(record: Record) -> Floats:
    """When each task that had started was rejected; NaN for the others."""
    leads = record.first_workers == 0
    no_wait = record.ended_s - record.started_s + column(record.placements, "ineligible_s")
    held = np.bincount(record.task_row, no_wait * leads, len(record.tasks))
    left = column(record.tasks, "submit_s") + column(record.tasks, "wait_s") + held
    return np.where(matches(record.tasks, "state", ["rejected"]), left.round(6), np.nan)


class TaskSeries:
    def __init__(self, record: Record, max_timed_tasks: int | None = None) -> None:
        self._record, self._max_timed_tasks = record, max_timed_tasks
        tasks = record.tasks
        self._names = tasks["task"].combine_chunks()
        self._queues = tasks["queue"].combine_chunks()
        self._users = tasks["user"].combine_chunks()
        states = pc.index_in(tasks["state"], pa.array(list(_FINISHED_STATUS))).combine_chunks()
        self._statuses = pa.array(list(_FINISHED_STATUS.values())).take(states).fill_null("")

        # PaddleFlow's time points T5 to T8; one that is never reached lies at the task's end.
        submitted = column(tasks, "submit_s")
        last_seen = submitted.copy()
        np.maximum.at(last_seen, record.task_row, record.ended_s)
        ended = np.fmax(column(tasks, "finish_s"), np.fmax(last_seen, _rejected_s(record)))
        ended[states.is_null().to_numpy(zero_copy_only=False)] = np.inf
        started = np.fmin(column(tasks, "start_s"), ended)
        working = started.copy()
        first = record.segment_key == 0
        ready = record.started_s + column(record.placements, "startup_s")
        ready = np.minimum(ready, record.held_until_s)
        np.maximum.at(working, record.task_row[first], ready[first])
        self._points = (submitted, started, working, ended)
        self._returns = _Returns(record, ended)

    def families(self) -> list[Family]:
        pods = self._pod_samples
        return [
            Family("kube_pod_info", "gauge", "Each worker's node.", partial(pods, "info")),
            Family("kube_pod_labels", "gauge", "Each worker's task.", partial(pods, "labels")),
            Family("kube_pod_annotations", "gauge", "Each worker's GPUs.", partial(pods, "gpus")),
            Family("pf_metric_job_gpu_info", "gauge", "1 for each GPU index held.", self._gpu_info),
            Family("pf_metric_job_time", "gauge", "Microseconds in each stage.", self._job_time),
            Family("pf_metric_queue_info", "gauge", "Each queue's limits.", self._queue_info),
        ]

    def _steps(self, times: Floats, start_s: Floats, until_s: Floats) -> tuple[Ints, Ints]:
        """The first step at or after each start, and at or after each end."""
        times = np.minimum(times, self._record.end_s)
        return np.searchsorted(times, start_s), np.searchsorted(times, until_s)

    def _pod_samples(self, which: str, times: Floats) -> Iterator[Samples]:
        record = self._record
        low, high = self._steps(times, record.started_s, record.held_until_s)
        shown = np.flatnonzero(high > low)
        first, counts = record.first_workers[shown], record.worker_counts[shown]
        for block in uneven_blocks(counts):
            part = slice(block.start, block.stop)
            places, workers = ranges(first[part], first[part] + counts[part])
            rows = shown[part][places]
            text = self._pod_labels(which, rows, workers)
            for labels, series, step, _ in _expand(text, low[rows], high[rows]):
                yield Samples(labels, series, step, np.ones(len(step)))

    def _pod_labels(self, which: str, rows: Ints, workers: Ints) -> pa.Array:
        record = self._record
        placements, task = record.placements, record.task_row[rows]
        if which == "info":
            more = label_text(node=placements["node"].take(rows).combine_chunks())
        elif which == "labels":
            more = label_text(label_task=self._names.take(task), label_user=self._users.take(task))
        else:
            indexes = (
                placements["gpu_indexes"].take(rows).combine_chunks().cast(pa.list_(pa.string()))
            )
            more = label_text(annotation_baidu_com_gpu_idx=pc.binary_join(indexes, ","))
        # Each segment is a new pod of the same name.
        segments = mix(record.task_hashes(rows), record.segment_key[rows])
        uids = uuid_text(mix(segments, workers))
        pod = label_text(
            namespace=record.namespaces.take(rows), pod=record.pods(rows, workers), uid=uids
        )
        return join(pod, ",", more)

    def _gpu_info(self, times: Floats) -> Iterator[Samples]:
        record = self._record
        low, high = self._steps(times, record.started_s, record.held_until_s)
        placement = np.repeat(np.arange(len(low)), record.gpu_counts)
        held = np.flatnonzero((high > low)[placement])
        rows = placement[held]
        text = label_text(
            jobID=self._names.take(record.task_row[rows]),
            id=pa.array(record.gpu_indexes[held]).cast(pa.string()),
        )
        for labels, series, step, _ in _expand(text, low[rows], high[rows]):
            yield Samples(labels, series, step, np.ones(len(step)))

    def _job_time(self, times: Floats) -> Iterator[Samples]:
        submitted, started, _, ended = self._points
        first, past = self._steps(times, submitted, ended + LINGER_S)
        tasks = np.flatnonzero(past > first)
        if self._max_timed_tasks is not None:
            runs = (started[tasks] <= times[-1]) & (times[-1] < ended[tasks])
            tasks = tasks[np.lexsort((-tasks, ~runs))[: self._max_timed_tasks]]
        end = self._steps(times, submitted[tasks], ended[tasks])[1]
        names, queues = self._names.take(tasks), self._queues.take(tasks)
        clock = np.minimum(times, self._record.end_s)

        # Time back in the queue, after a stop, counts as pending and not as running.
        stages = {"5-Pending": 1, "6-Creating": 0, "7-Running": -1}
        for stage, (status, sign) in enumerate(stages.items()):
            began, over = self._points[stage][tasks], self._points[stage + 1][tasks]
            common = label_text(jobID=names, status=status, queueID=queues, queueName=queues)
            for finished, low, high in (
                ("", first[tasks], end),
                (self._statuses.take(tasks), end, past[tasks]),
            ):
                text = join(common, ",", label_text(finishedStatus=finished))
                for labels, series, step, row in _expand(text, low, high):
                    seconds = np.maximum(np.minimum(clock[step], over[row]) - began[row], 0)
                    if sign:
                        again = self._returns.waited(tasks[row], clock[step])
                        seconds = np.maximum(seconds + sign * again, 0)
                    yield Samples(labels, series, step, np.rint(1e6 * seconds))

    def _queue_info(self, times: Floats) -> Iterator[Samples]:
        """Give each queue's limits. The maximum defaults to the whole cluster."""
        nodes, settings = self._record.nodes, self._record.settings
        names = dict.fromkeys([*settings.listed_queues, *pc.unique(self._queues).to_pylist()])
        rows = []
        for key, resource, scale in (
            ("cpu", "cpu", 1),
            ("memory_mib", "mem", MIB),  # as PaddleFlow's dashboards ask; it exports "memory"
            ("disk_mib", "storage", MIB),
            ("gpus", "nvidia.com/gpu", 1),
        ):
            capacity = pc.sum(nodes[key], skip_nulls=False).as_py()
            for name in names:
                own = settings.limits_of(name)
                least, most = getattr(own.min, key), getattr(own.max, key)
                limits = {
                    "minResource": least or 0,
                    "maxResource": capacity if most is None else most,
                }
                if key == "gpus":
                    limits = {"scalarResource": limits["maxResource"]}
                rows += [(name, resource, t, v * scale) for t, v in limits.items() if v is not None]
        if not rows:
            return
        queue, resources, types, values = (list(each) for each in zip(*rows, strict=True))
        text = label_text(queueName=queue, resource=resources, type=types)
        always = np.zeros(len(rows), np.int64), np.full(len(rows), len(times))
        for labels, series, step, row in _expand(text, *always):
            yield Samples(labels, series, step, np.array(values, np.float64)[row], decimals=3)


def _expand(text: pa.Array, low: Ints, high: Ints) -> Iterator[tuple[pa.Array, Ints, Ints, Ints]]:
    """Expand rows that span steps into blocks: labels, and each sample's series, step and row.

    Rows with the same labels, such as a gang's GPU 0 on two nodes, give one sample a step.
    """
    series = np.asarray(pc.dictionary_encode(text).indices, np.int64)
    order = np.lexsort((low, series))
    series, low, high = series[order], low[order], high[order]
    reached = np.maximum.accumulate(keys_of(series, high))[:-1]
    taken_until = np.where(reached.real == series[1:], reached.imag, 0).astype(np.int64)
    low[1:] = np.maximum(low[1:], taken_until)
    for block in uneven_blocks(np.maximum(high - low, 1)):
        part = slice(block.start, block.stop)
        row, step = ranges(low[part], high[part])
        yield text.take(order[part]), row, step, order[part][row]
