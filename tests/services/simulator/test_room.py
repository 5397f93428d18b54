from schedlab_common.wire.platform_pb2 import TrialOrder
from schedlab_simulator.room import order_request
from schedlab_simulator.settings import SimulatorSettings


def test_each_scheduler_has_its_own_slots_with_a_policy():
    held = [
        TrialOrder(attempt={"run_id": "run"}, scheduler=scheduler, policy="lrp")
        for scheduler in ("las", "basic", "las")
    ]
    full = order_request(held, SimulatorSettings(slots=2)).full_policies
    assert [(each.run_id, each.scheduler, each.policy) for each in full] == [("run", "las", "lrp")]
