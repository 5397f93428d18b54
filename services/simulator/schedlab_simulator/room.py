"""Which further trials a simulator has room for."""

from collections import Counter
from collections.abc import Collection

from schedlab_common.wire.platform_pb2 import OrderRequest, RunPolicy, TrialOrder
from schedlab_simulator.settings import SimulatorSettings


def order_request(held: Collection[TrialOrder], settings: SimulatorSettings) -> OrderRequest:
    """No scheduler with a policy, no run and no user can take all the room, however long their
    trials wait."""
    by_policy = Counter((order.attempt.run_id, order.scheduler, order.policy) for order in held)
    by_user = Counter(order.user for order in held)
    most_of_user = max(settings.most_trials // 2, 1)
    # Half of a user's room is kept for their runs that have no trial here.
    full_runs = {order.attempt.run_id for order in held if 2 * by_user[order.user] >= most_of_user}
    with_large = [order.user for order in held if order.large]
    return OrderRequest(
        full_policies=[
            RunPolicy(run_id=run_id, scheduler=scheduler, policy=policy)
            for (run_id, scheduler, policy), count in by_policy.items()
            if count >= settings.slots
        ],
        full_runs=sorted(full_runs),
        full_users=[user for user, count in by_user.items() if count >= most_of_user],
        takes_large=len(with_large) < settings.large_trials,
        full_large_users=with_large,
        # Two that were lost together are kept apart, so that the harmless one can finish.
        takes_suspect=not any(order.suspect for order in held),
    )
