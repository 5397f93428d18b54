"""What the jobs of a trial ask for under `slurm`, and on which nodes."""

import pytest

from schedlab_core.errors import InputError
from schedlab_core.tables import TASK_SCHEMA
from schedlab_core.traces.slurm_requests import leave_exclusive_to
from tests.support.sacct import NODES, dump, job, notes_of, tell

SHAPE = "workers min_workers max_workers cpu memory gpus total_cpu total_memory total_gpus"


def tres(cpu, mem, nodes=1, gpus=0):
    return f"cpu={cpu},mem={mem}M,node={nodes}" + f",gres/gpu={gpus}" * bool(gpus)


def test_columns_rule_and_the_line_adds_what_they_lack(tmp_path):
    jobs = [
        job(1, line="-p fast,batch -q low --nice", QOS="high", Reservation="course"),
        job(2, line="-p fast,other --no-requeue --nice=-5", TimelimitRaw="Partition_Limit"),
        job(3, SubmitLine="srun --pty bash", Account=""),
    ]
    told = tell(tmp_path, jobs)
    assert told["partition"] == ["fast,batch", "batch", "batch"]
    assert told["qos"] == ["high", "normal", "normal"]
    assert told["reservation"] == ["course", "", ""]
    assert told["account"] == ["lab", "lab", "default"]
    assert told["nice"] == [100, -5, 0]
    assert told["no_requeue"] == [False, True, True]
    assert told["limited"] == [True, False, True]
    assert told.opening.task_label_sets == [()]
    assert tell(tmp_path, dump(jobs, leave_out=["QOS"]))["qos"] == ["low", "", ""]


def test_other_trials_carry_none_of_it(tmp_path):
    told = tell(tmp_path, [job(1, line="--nice -d 5", held=5)], scheduler="basic")
    assert told.tasks.column_names == [*TASK_SCHEMA.names, "slurm_recorded"]
    assert not told.opening.task_columns
    plain = tell(tmp_path, "task,submit_s,duration_s,cpu,memory_mib\na,0,9,1,1\n")
    assert (plain.tasks.schema, plain.opening.task_columns) == (TASK_SCHEMA, {})


def test_requests(tmp_path):
    # The line, ReqTRES and AllocTRES; then SHAPE, and whether it is exclusive.
    cases = [
        (
            "--exclusive",
            tres(4, 100, 1, 1),
            tres(64, 100, 1, 8),
            (1, 0, 0, 4000, 100, 1, 0, 0, 0),
            1,
        ),
        (None, tres(2, 200, 2), tres(96, 200, 2, 12), (2, 0, 0, 1000, 100, 0, 0, 0, 0), 1),
        # More cores than it asked for, as by DefCpuPerGPU, but no whole node.
        (None, tres(1, 100, 1, 1), tres(8, 100, 1, 1), (1, 0, 0, 8000, 100, 1, 0, 0, 0), 0),
        ("--exclusive=user", tres(4, 100), tres(4, 100), (1, 0, 0, 4000, 100, 0, 0, 0, 0), 0),
        (
            "--mem=0 -p batch",
            tres(4, 64000),
            tres(4, 128000),
            (1, 0, 0, 4000, 64000, 0, 0, 0, 0),
            1,
        ),
        ("--mem=0 -C ib", tres(4, 64000), tres(4, 64000), (1, 0, 0, 4000, 64000, 0, 0, 0, 0), 0),
        ("-N2 --ntasks-per-node=4", *[tres(8, 800, 2)] * 2, (2, 0, 0, 4000, 400, 0, 0, 0, 0), 0),
        ("-N2 -n8 --mem=400", *[tres(8, 800, 2)] * 2, (2, 0, 0, 4000, 400, 0, 8000, 0, 0), 0),
        ("-N1 -n8", *[tres(8, 800)] * 2, (1, 0, 0, 8000, 800, 0, 0, 0, 0), 0),
        # The record's three nodes were its scheduler's choice.
        ("-n 80", tres(80, 800), tres(80, 800, 3), (2, 1, 4, 40000, 400, 0, 80000, 800, 0), 0),
        ("-n3 -c2 --mem=50", tres(6, 50), tres(6, 100, 2), (1, 1, 3, 6000, 50, 0, 6000, 0, 0), 0),
        ("-N2-3 -n9", *[tres(9, 900, 2)] * 2, (2, 2, 3, 4500, 450, 0, 9000, 900, 0), 0),
        ("-G 2", *[tres(1, 100, 1, 2)] * 2, (1, 1, 2, 1000, 100, 2, 0, 0, 2), 0),
        (None, *[tres(4, 100, 2, 5)] * 2, (2, 0, 0, 2000, 50, 3, 0, 0, 5), 0),
        (None, *[tres(144, 300, 3)] * 2, (3, 0, 0, 48000, 100, 0, 144000, 0, 0), 0),
        ("--ntasks-per-node=48", *[tres(144, 300, 3)] * 2, (3, 0, 0, 48000, 100, 0, 0, 0, 0), 0),
    ]
    jobs = [
        job(n + 1, line=line, asks=asks, AllocTRES=given)
        for n, (line, asks, given, *_) in enumerate(cases)
    ]
    told = tell(tmp_path, dump(jobs, leave_out=["Constraints"]))
    assert told.asks(SHAPE) == [case[3] for case in cases]
    assert told["exclusive"] == [case[4] for case in cases]
    assert told["cpus_per_task"][9:11] == [1000, 2000]


def test_a_job_is_not_taken_to_ask_for_what_its_partition_imposed(tmp_path):
    whole = {"AllocTRES": tres(32, 1000)}
    jobs = [job(1, **whole), job(2, line="--exclusive", **whole), job(3, Partition="fast", **whole)]
    tasks = leave_exclusive_to({"batch"}, tell(tmp_path, jobs).tasks)
    assert tasks["slurm_exclusive"].to_pylist() == [False, True, True]
    assert tasks["cpu_milli"].to_pylist() == [4000] * 3


def test_constraints_and_lists_of_nodes(tmp_path):
    cases = {
        "-C ib": "0-1",
        "-C ib&nvme": "0",
        "-C ib|nvme": "0-2",
        "-C [ib|nvme]": "0-2",
        "-C nvme&(ib|nvme)": "0,2",
        "-C [ib*1&nvme*1]": "0-2",
        "-C ib*1": "",
        "-C ib&gone": "0-1",
        "-C gone": "",
        "-w b[1-2] -x b2": "2",
        "-x a1,elsewhere": "1-3",
        "-w elsewhere": "",
        "-C ib -x a[1-2]": "-",
    }
    text = dump([job(n + 1, line=line) for n, line in enumerate(cases)], ["Constraints"])
    assert dict(zip(cases, tell(tmp_path, text)["nodes"], strict=True)) == cases
    assert "the feature gone (2 jobs), a --nodelist with too few" in notes_of(tmp_path, text)
    featureless = NODES.replace(",features", ",rack")
    assert tell(tmp_path, text, nodes=featureless)["nodes"][:9] == [""] * 9


def test_one_note_names_what_is_not_modelled(tmp_path):
    jobs = [
        job(1, line="--time-min=5 -L matlab"),
        job(2, asks="cpu=1,gres/fpga=1,license/matlab=2,node=1"),
        job(3, line="--switches 1", Constraints="ib*2"),
        job(4, line="--deadline=noon", runs=None),
    ]
    assert (
        "The scheduler slurm does not model --licenses (2 jobs), --time-min (1 job), "
        "--switches (1 job), counts in --constraint (1 job), gres/fpga (1 job)."
    ) in notes_of(tmp_path, jobs)
    assert "does not model" not in notes_of(tmp_path, jobs, scheduler="basic")


def test_a_mix_states_the_same(tmp_path):
    shape = {"cpu": 1, "duration_s": 9, "slurm_qos": "low", "slurm_constraint": "nvme"}
    shape |= {"slurm_throttle": 2, "slurm_total_cpu": 80, "slurm_max_nodes": 9}
    drawn = {"arrivals": "burst", "tasks": 2}
    told = tell(tmp_path, None, mix=[shape], **drawn)
    assert (told["qos"], told["nodes"]) == (["low"] * 2, ["0,2"] * 2)
    assert (told["array"], told["throttle"]) == ([0, 0], [2, 2])
    assert told.asks(SHAPE)[0] == (2, 1, 2, 40000, 0, 0, 80000, 0, 0)
    with pytest.raises(InputError, match=r"slurm_constraint.*is not a constraint"):
        tell(tmp_path, None, mix=[shape | {"slurm_constraint": "a&("}], **drawn)
