"""A scheduler that needs only nats-py and the stubs: `lrp`, hosted as the policy `standalone`.

It hosts that with `basic`, and with `rounds`, which sets timers to start tasks once a round.

python -m grpc_tools.protoc -I protos/schedlab/v1 --python_out examples/scheduler scheduler.proto
python examples/scheduler/standalone.py [NATS_URL]

It reads SCHEDLAB_NATS_URL and NATS's credentials from the variables that the services read.
It takes one instant a window, and knows only the default scheduling. See docs/protocol.md.
"""

import asyncio
import contextlib
import json
import os
import sys
import uuid

import nats
import scheduler_pb2 as pb

POLICY, REPLICA = "standalone", uuid.uuid4().hex
UNLIMITED = 2**60
START, REJECT, WAKE = pb.DECISION_KIND_START, pb.DECISION_KIND_REJECT, pb.DECISION_KIND_WAKE
SCHEDULERS = {"basic": {}, "rounds": {"round_s": 60}}  # and their parameters' defaults
FEATURES = {"schedulers", "timers", "suspension", "resizing"}  # the last two oblige nothing
RESOURCES = ("cpu", "memory", "disk")
SUPPORTED = {"order": "fifo", "backfill": "greedy", "preemption": "none", "gpu_shortfall": "forbid"}


def rows(table):
    columns = {field.name: values for field, values in table.ListFields()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def append(decisions, **row):
    for name in ("time", "kind", "task", "node", "devices", "reason", "delay"):
        getattr(decisions, name).append(row.get(name, 0))


class Scheduler:
    def __init__(self, opening):
        self.opening, self.nodes = opening, rows(opening.nodes)
        self.requests, self.waiting, self.running = rows(opening.requests), {}, {}
        maxima = [v for queue in rows(opening.queues) for k, v in queue.items() if "max_" in k]
        if any(getattr(opening, key) != value for key, value in SUPPORTED.items()):
            raise ValueError(f"it needs {SUPPORTED}")
        if set(maxima) - {UNLIMITED} or set(opening.requests.workers) - {1}:
            raise ValueError("it knows no gangs and no quotas")
        params = SCHEDULERS[opening.scheduler or "basic"]
        params = params | json.loads(opening.scheduler_params_json or "{}")
        self.round = max(round(float(params.get("round_s", 0)) * 1e6), 1)
        for node in self.nodes:
            node["free"] = {name: node[name] - node[f"reserved_{name}"] for name in RESOURCES}
            node["shares"] = [1000] * node["gpus"]

    def decide(self, window):
        now, reply = window.time[0], pb.Reply(consumed=1)
        for event in (event for event in rows(window) if event["time"] == now):
            if event["kind"] == pb.EVENT_KIND_TASK_SUBMITTED:
                self.waiting[event["task"]] = self.requests[event["request"]]
            elif event["kind"] == pb.EVENT_KIND_TASK_FINISHED:
                self.hold(*self.running.pop(event["task"]), sign=-1)
            elif event["kind"] != pb.EVENT_KIND_TIMER:
                raise ValueError("it knows no faults")
        if now % self.round:
            if self.waiting:
                append(reply.decisions, time=now, kind=WAKE, delay=-now % self.round)
            return reply
        for task, request in list(self.waiting.items()):
            if fitting := [n for n, node in enumerate(self.nodes) if not self.lack(node, request)]:
                best = max(fitting, key=lambda number: self.score(self.nodes[number]))
                devices = self.devices(self.nodes[best], request)
                self.running[task] = (self.nodes[best], self.waiting.pop(task), devices)
                self.hold(*self.running[task], sign=1)
                bits = sum(1 << device for device in devices)
                append(reply.decisions, time=now, kind=START, task=task, node=best, devices=bits)
        if self.opening.when_full == "reject":
            for task, request in self.waiting.items():
                reason = max(self.lack(node, request) for node in self.nodes)
                append(reply.decisions, time=now, kind=REJECT, task=task, reason=reason)
            self.waiting.clear()
        return reply

    def score(self, node):
        """The policy itself: the less that is used, the better. Ties go to the earliest node."""
        limited = [name for name in ("cpu", "memory") if 0 < node[name] < UNLIMITED]
        return -sum((node[name] - node["free"][name]) / node[name] for name in limited)

    def lack(self, node, request):
        """The reason code of the first thing that the node lacks, or 0."""
        opening = self.opening
        models = opening.model_sets[request["model_set"]].names
        accepted = not models or [*opening.gpu_models, ""][node["gpu_model"]] in models
        labels = set(opening.node_label_sets[node["label_set"]].names)
        has = {
            300: node["free"]["cpu"] >= request["cpu"],
            301: node["free"]["memory"] >= request["memory"],
            302: accepted and len(self.devices(node, request)) == request["gpus"],
            303: node["free"]["disk"] >= request["disk"],
            304: labels.issuperset(opening.task_label_sets[request["label_set"]].names),
        }
        return next((code for code, enough in has.items() if not enough), 0)

    def devices(self, node, request):
        """The fullest that have room, and then the lowest-numbered."""
        roomy = [d for d, free in enumerate(node["shares"]) if free >= request["gpu_share"]]
        return sorted(roomy, key=node["shares"].__getitem__)[: request["gpus"]]

    def hold(self, node, request, devices, sign):
        for name in RESOURCES:
            node["free"][name] -= sign * request[name]
        for device in devices:
            node["shares"][device] -= sign * request["gpu_share"]


async def serve_trial(subscription):
    scheduler, response = None, pb.TrialResponse()
    with contextlib.suppress(TimeoutError):  # the simulator has died
        while True:
            message = await subscription.next_msg(timeout=20)
            request = pb.TrialRequest.FromString(message.data)
            if request.close:
                break
            if request.sequence > response.sequence:  # a second copy gets the same answer
                response = pb.TrialResponse(sequence=request.sequence)
                try:
                    if request.HasField("opening"):
                        scheduler, response.acknowledged = Scheduler(request.opening), True
                    elif request.HasField("window"):
                        response.reply.CopyFrom(scheduler.decide(request.window))
                    else:
                        raise ValueError("it takes no message over 512 KiB")
                except (TypeError, ValueError) as error:
                    response.failure = f"{POLICY} cannot run this trial: {error}"
            await message.respond(response.SerializeToString())
    await subscription.unsubscribe()


async def main(url=None):
    nc = await nats.connect(
        (url or os.environ.get("SCHEDLAB_NATS_URL") or "nats://127.0.0.1:4222").split(","),
        token=os.environ.get("SCHEDLAB_NATS_TOKEN") or None,
        user=os.environ.get("SCHEDLAB_NATS_USER") or None,
        password=os.environ.get("SCHEDLAB_NATS_PASSWORD") or None,
        max_reconnect_attempts=-1,
    )

    async def describe(message):
        status = pb.ReplicaStatus(replica=REPLICA, features=FEATURES)
        status.policies.add(name=POLICY)
        for name, params in SCHEDULERS.items():
            status.schedulers.add(name=name, params_json=json.dumps(params))
        await message.respond(status.SerializeToString())

    async def accept(message):
        subject = f"schedlab.events.{uuid.uuid4().hex}"
        trials.create_task(serve_trial(await nc.subscribe(subject)))
        accepted = pb.OpenResponse(replica=REPLICA, subject=subject, features=FEATURES)
        await message.respond(accepted.SerializeToString())

    async with asyncio.TaskGroup() as trials:
        for tail in (POLICY, f"{POLICY}.rounds"):
            await nc.subscribe(f"schedlab.scheduler.v1.open.{tail}", queue=POLICY, cb=accept)
        await nc.subscribe("schedlab.scheduler.v1.replicas", cb=describe)
        await asyncio.Future()  # until it is stopped


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
