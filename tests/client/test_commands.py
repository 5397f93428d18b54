import json

import schedlab
from schedlab_core.experiment.builtin import example_names
from schedlab_core.policies.registry import BUILT_IN
from tests.support.command import invoke


def test_init_writes_a_file_that_is_valid_as_it_stands(project):
    assert "schedlab run experiment.yaml" in invoke("init").out
    ended = invoke("validate", "experiment.yaml", "--set", "seeds=2", "--set", "policies=lrp")
    assert ended.status == 0
    assert "quickstart is valid: 2 trials of up to 20 nodes and 4,000 tasks" in ended.out
    assert not (project / "results").exists()


def test_init_lists_and_prints_the_examples(project):
    listed = invoke("init", "--list").out
    assert all(name in listed for name in example_names())
    assert "name: capacity" in invoke("init", "capacity", "--out", "-").out


def test_policies_lists_each_with_its_parameters():
    known = {each["name"]: each for each in json.loads(invoke("policies", "--json").out)}
    assert known.keys() >= set(BUILT_IN)
    assert all(known[name]["summary"] for name in BUILT_IN)
    assert known["rccs"]["params"]["groups"] == 3
    assert "groups: 3" in invoke("policies").out


def test_schedulers_are_listed_too_but_never_among_the_policies_of_the_json():
    names = [
        [each["name"] for each in json.loads(invoke("policies", "--json", *flags).out)]
        for flags in ([], ["--schedulers"])
    ]
    assert ["basic" in each for each in names] == [False, True]
    assert {"srtf", "tiresias"} < {*names[1]}
    printed = invoke("policies").out
    assert 'backfill: "greedy"' in printed
    assert "thresholds: [3250, 7200]" in printed


def test_basic_under_a_label_gives_what_the_same_scheduling_gives(project):
    labelled = "schedulers=[basic, {label: '=[red]', params: {backfill: none}}]"
    compared = "It compares 2 schedulers (basic, =[red]) × 2 policies (lrp, best-fit)."
    assert compared in invoke("validate", "small.yaml", "--set", labelled).out
    printed = invoke("run", "small.yaml", "--set", labelled, "--no-report", "-j", 1).out
    assert "4 trials of 2 schedulers × 2 policies" in printed
    assert "=[red]" in printed
    assert ",'=[red]," in (project / "results/small/queues.csv").read_text()
    summary = schedlab.Results("results/small").summary
    assert summary["scheduler"].to_pylist() == ["basic", "basic", "=[red]", "=[red]"]
    strict = schedlab.run("small.yaml", overrides={"scheduling.backfill": "none"}, jobs=1).summary
    digests = summary["digest"].to_pylist()
    assert digests[:2] != digests[2:] == strict["digest"].to_pylist()


def test_the_version_is_the_packages():
    assert invoke("--version").out == f"schedlab {schedlab.__version__}\n"
