import pytest
from pydantic import ValidationError

from schedlab_core.settings.activity import Telemetry, mean_activity

SAW = [{"seconds": "1m", "power": 1, "sm": 0.9}, {"seconds": 180, "power": 0.2, "sm": 0.1}]


def test_mean_activity_weighs_phases_by_their_length():
    telemetry = Telemetry(profile="saw", profiles={"saw": {"phases": SAW}})
    assert mean_activity(telemetry, "default") == pytest.approx((60 + 0.2 * 180) / 240)


def test_a_queue_may_have_a_profile_of_its_own():
    telemetry = Telemetry(queues={"notebooks": "idle"})
    assert mean_activity(telemetry, "notebooks") == 0
    assert mean_activity(telemetry, "research") == mean_activity(None, "research") > 0.5


def test_an_override_keeps_what_it_leaves_out():
    profiles = {"inference": {"ripple": 0}, "mine": {"base": "idle", "host_memory": 0.9}}
    plain, changed = Telemetry(), Telemetry(profiles=profiles)
    assert changed.resolve("inference") == plain.resolve("inference")._replace(ripple=0)
    assert changed.resolve("mine") == plain.resolve("idle")._replace(host_memory=0.9)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"profile": "llm-trainig"}, "llm-training"),
        ({"queues": {"q": "busy"}}, "no profile is named 'busy'"),
        ({"profiles": {"p": {"base": "idel"}}}, "not a built-in profile"),
        ({"profiles": {"p": {"gpu_memory": [0.9, 0.1]}}}, "swap"),
        ({"profiles": {"p": {"phases": []}}}, "at least 1"),
        ({"profiles": {"p": {"phases": [SAW[0] | {"power": 95}]}}}, "less than or equal to 1"),
    ],
)
def test_a_profile_that_makes_no_sense_is_refused(section, message):
    with pytest.raises(ValidationError, match=message):
        Telemetry(**section)
