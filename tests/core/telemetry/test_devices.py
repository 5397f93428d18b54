"""Each GPU has the figures of its own model."""

import pytest

from tests.support.telemetry import node, parse_scrape, play, task


def test_a_mixed_node_reports_each_device_as_its_model():
    nodes = [node("a", gpus=1, gpu_model="H100"), node("m", gpus=3, gpu_model="t4:1|a100:2")]
    trial = play(nodes, [task("t", "m", gpu_models="t4")])
    series = parse_scrape(trial.scrape(1000))["DCGM_FI_DEV_POWER_USAGE"]
    watts = {(labels["Hostname"], labels["gpu"], labels["modelName"]): w for labels, w in series}
    assert 10 < watts.pop(("m", "0", "T4")) < 80
    assert watts == {("a", "0", "H100"): 75, ("m", "1", "A100"): 62, ("m", "2", "A100"): 62}
    used_mj = trial.every_gpu([3600])["TOTAL_ENERGY_CONSUMPTION"].sum()
    assert used_mj / 3.6e9 == pytest.approx(trial.summary["gpu_energy_kwh"])
