"""What Slurm records in a roundabout way. The odd spellings are those of a real Slurm 22.05."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from schedlab_core.traces.matching import match
from schedlab_core.traces.read import read_nodes, read_tasks
from schedlab_core.traces.record_checks import notes_on_pair
from schedlab_core.traces.shared_gpus import with_shares
from schedlab_core.traces.window import replayed
from tests.core.traces.test_sacct import JOB, dump
from tests.support.traces import column, noted, rows, sample

PENDING = {
    "State": "PENDING",
    "Start": "Unknown",
    "End": "Unknown",
    "Elapsed": "0",
    "AllocTRES": "",
}


def at(seconds):
    return (datetime(2025, 3, 1) + timedelta(seconds=int(seconds))).isoformat()


def job(submit, start, end, **more):
    return {
        "Submit": at(submit),
        "Start": at(start),
        "End": at(end),
        "Elapsed": str(end - start),
        **more,
    }


@pytest.mark.parametrize("asked", [{"ReqMem": "500G"}, {"ReqTRES": "cpu=8,mem=500G,node=1"}])
def test_a_job_holds_only_the_memory_that_it_was_given(read, asked):
    given_none = asked | {"AllocTRES": "cpu=8,node=1"}
    trace = read(dump(given_none, asked | PENDING))
    assert column(trace, "memory_mib") == [0, 0]
    assert noted(trace, "Slurm allocated no memory")
    assert column(read(dump(given_none, asked, asked | PENDING)), "memory_mib") == [
        0,
        65536,
        512000,
    ]


@pytest.mark.parametrize(("unit", "mib"), [("G", 2**10), ("T", 2**20)])
def test_no_rounded_size_is_read_as_more_than_it_was(read, unit, mib):
    sizes = np.random.default_rng(1).integers(1, 2**21, 500)
    trace = read(dump(*({"AllocTRES": f"cpu=1,mem={size / mib:.2f}{unit}"} for size in sizes)))
    short = sizes - column(trace, "memory_mib")
    assert 0 <= short.min() <= short.max() <= mib / 100
    assert noted(trace, "--units")


def test_sizes_that_slurm_converted_exactly_stay(read):
    trace = read(dump(*({"AllocTRES": f"cpu=1,mem={size}"} for size in ("62.50G", "1.50T", "3G"))))
    assert column(trace, "memory_mib") == [64000, 1572864, 3072]
    assert not noted(trace, "--units")


SHARDED = """NodeName=a CPUs=8 Gres=gpu:a100:2,shard:16
NodeName=t CPUs=8 Gres=gpu:t4:4,shard:t4:8
NodeName=v CPUs=8 Gres=gpu:v100:8
PartitionName=big Nodes=a,v
PartitionName=all Nodes=ALL
"""


def test_a_share_is_of_the_gpus_that_the_job_may_take(read):
    nodes = read(SHARDED).table
    asks = [
        ("big", "shard=2"),
        ("all", "shard:a100=1,gres/shard=1"),
        ("all", "shard=1"),
        ("big", "shard=12"),
        ("big", "gpu=1"),
    ]
    trace = read(dump(*({"Partition": p, "AllocTRES": f"cpu=1,gres/{held}"} for p, held in asks)))
    tasks, notes = with_shares(trace.table, nodes)
    assert tasks["gpu_milli"].to_pylist() == [250, 125, 500, 2000, 1000]
    assert notes[0].endswith("its share is of the commonest kind (1 task).")
    matched = match(nodes, tasks)
    assert ["gres/shard" in each for each in matched.nodes["labels"].to_pylist()] == [
        True,
        True,
        False,
    ]
    assert matched.tasks["labels"].to_pylist()[-2:] == ["big|gres/shard", "big"]


@pytest.mark.parametrize("lacking", [{}, {"State": None}, {"Elapsed": None}, {"End": None}])
def test_each_size_of_a_resized_job_counts_once(read, lacking):
    parts = [(0, 100, 1100, 6), (1100, 100, 1400, 4), (1400, 100, 9400, 2)]
    jobs = [
        job(*times, JobID="7", AllocTRES=f"cpu={cpu}", Timelimit="5:00:00") for *times, cpu in parts
    ]
    trace = read(dump(jobs[2] | lacking, *jobs[:2]))
    assert sorted(rows(trace, "submit_s recorded_wait_s duration_s estimate_s cpu_milli")) == [
        (0, 100, 1000, 18000, 6000),
        (1100, 0, 300, 17000, 4000),
        (1400, 0, 8000, 16700, 2000),
    ]


def test_a_resized_job_without_its_earlier_rows(read):
    trace = read(dump(job(0, 0, 10), job(9000, 100, 9400)))
    assert rows(trace, "submit_s recorded_wait_s duration_s")[1] == (100, None, 9300)
    assert noted(trace, "--duplicates")


@pytest.mark.parametrize(
    ("listed", "indexes", "is_cut"),
    [
        ("[1-7:2%5]", "1 5 7", False),  # 3 has started, and is still in the range
        ("[0,4-5,9]", "0 4 5 9", False),
        ("[1,4,9,1...]", "1 4 9", True),
        ("[1,4,9,1", "1 4 9", True),
    ],
)
def test_array_tasks_that_have_not_started(read, listed, indexes, is_cut):
    text = dump({"JobID": "8_3"}, PENDING | {"JobID": f"8_{listed}"}, {})
    trace = read(text + text)
    assert column(trace, "task") == ["8_3", *(f"8_{index}" for index in indexes.split()), "9"]
    assert noted(trace, "SLURM_BITSTR_LEN=0") == is_cut


def test_an_error_below_an_array_has_the_true_line(refusal):
    assert "line 3, column Elapsed" in refusal(
        dump(PENDING | {"JobID": "8_[1-99]"}, {"Elapsed": "x"})
    )


def test_bars_in_several_texts_of_one_row(read):
    def texts(name):
        line, folder = f"sbatch -J '{name}' --wrap='ls | wc'", f"/home/ann/{name}"
        return {"JobName": name, "SubmitLine": line, "User": "ann", "WorkDir": folder}

    clean = read(dump({"User": "ann"})).table
    assert (
        read(dump(texts("a|b"))).table == read(dump(texts("a||b|c"), order=sorted)).table == clean
    )


@pytest.mark.parametrize("end", ["", "|"])
def test_an_archive_with_no_header(read, refusal, end):
    text = dump({"JobName": "a|b,c"}, {}, {}, end=end)
    archive = text.partition("\n")[2]
    for fields in (list(JOB), ",".join(JOB).replace("Submit", "submit%25")):
        assert read(archive, fields=fields).table == read(text).table
    assert "(--fields)" in refusal(archive)
    assert "line 3, column Elapsed" in refusal(
        archive[::-1].replace("00:00:10", "x", 1)[::-1], fields=list(JOB)
    )
    assert "`fields` names 3 columns" in refusal(archive, fields="JobID,Submit,Start")


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ('{"meta": {"plugin": {}}, "errors": [\n],\n "nodes": [{"cpus": 16}]}', "scontrol --all"),
        ('{\n "sinfo": [\n{"port": 6818}]}', "scontrol --all"),
        ("meta:\n  plugin: {}\njobs:\n- account: root\n", "Submit%25"),
    ],
)
def test_slurm_s_documents_get_the_export_command(refusal, text, command):
    assert "is Slurm's JSON or YAML" in refusal(text)
    assert command in refusal(text)


def random_jobs(seed):
    random = np.random.default_rng(seed)
    submit = np.cumsum(random.exponential(600, 1500)).astype(int)
    start = submit + random.exponential(1800, len(submit)).astype(int)
    return list(
        zip(
            submit,
            start,
            start + 1 + random.lognormal(8, 1.5, len(submit)).astype(int),
            strict=True,
        )
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_start_of_a_dump_s_period_is_found_and_loses_no_job(read, seed):
    jobs, begins = random_jobs(seed), 5 * 86400
    assert read(dump(*(job(*times) for times in jobs))).complete_from_us == 0
    listed = [times for times in jobs if times[2] >= begins]
    trace = replayed(read(dump(*(job(*times) for times in listed))))
    found = (trace.origin - datetime(2025, 3, 1)).total_seconds()
    assert begins - 1800 < found <= min(end for _, _, end in listed)
    assert trace.table.num_rows == len(listed)


def test_real_dumps_of_a_period_and_of_a_whole_life(test_data):
    for year, begins in ((2024, datetime(2024, 11, 13, 13, 6)), (2025, datetime(2025, 9, 26, 8))):
        origin = replayed(read_tasks(test_data / f"slurm/sacct-{year}.txt")).origin
        assert abs(origin - begins) < timedelta(minutes=2)
    recordings = sorted(test_data.glob("slurm-lab/*/jobs.txt"))
    assert recordings
    for path in recordings:
        trace, nodes = read_tasks(path), read_nodes(path.with_name("nodes.txt"))
        assert (trace.complete_from_us, notes_on_pair(nodes.table, trace, nodes)) == (0, []), path


@pytest.mark.parametrize(
    ("held", "overlap", "words"),
    [
        ("cpu=8,gres/gpu=2", 0, None),
        ("cpu=1,gres/gpu=2", 1, "4 GPUs at once on a cluster of 3"),
        ("cpu=5,gres/gpu=1", 1, "10 cores at once on the partition gpu, of 8"),
        (
            "cpu=1,gres/gpu=1,mem=600M",
            1,
            "1,200 MiB of memory at once on the partition gpu, of 1,000",
        ),
    ],
)
def test_a_record_that_the_nodes_cannot_hold(read, held, overlap, words):
    nodes = read("NODELIST|PARTITION|CPUS|MEMORY|GRES\ng|gpu|8|1000|gpu:3\nc|cpu|8|1000|(null)\n")
    trace = read(dump(job(0, 0, 60, AllocTRES=held), job(0, 60 - overlap, 99, AllocTRES=held)))
    notes = notes_on_pair(nodes.table, trace, nodes)
    assert [words in note for note in notes] == [True] * overlap


def test_gpu_types_that_slurm_may_not_have_recorded(read):
    nodes = read(SHARDED)
    for held, expected in (("gres/gpu=1", 1), ("gres/gpu:t4=1", 0)):
        trace = read(dump({"Partition": "all", "AllocTRES": f"cpu=1,{held}"}))
        notes = notes_on_pair(nodes.table, trace, nodes)
        assert (
            sum("the types that AccountingStorageTRES lists" in note for note in notes) == expected
        )


@pytest.mark.parametrize(
    ("node", "effective"),
    [
        ("Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CpuSpecList=0,2,3", 12),
        ("CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CoreSpecCount=2", 6),
        ("CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CpuSpecList=0,3", 6),
        ("CPUs=16 CoreSpecCount=2", 14),
        ("CPUs=16 ThreadsPerCore=2 CoreSpecCount=3", 10),
    ],
)
def test_specialised_cores_as_slurm_s_own_cpuefctv(read, node, effective):
    for text in (f"NodeName=a {node}\n", f"NodeName=DEFAULT {node}\nNodeName=a\n"):
        assert column(read(text), "cpu_milli") == [effective * 1000]


@pytest.mark.parametrize("effective", ["", "CPUEfctv=12"])
def test_scontrol_s_specialised_cores_are_taken_off_once(read, effective):
    text = (
        f"NodeName=a CoresPerSocket=4\n {effective} CPUTot=16\n RealMemory=9 Sockets=2 Boards=1\n"
        " CoreSpecCount=2 CPUSpecList=6-7,14-15\n ThreadsPerCore=2\n"
    )
    assert column(read(text), "cpu_milli") == [12000]


@pytest.mark.parametrize(
    ("text", "memory"),
    [
        ("NodeName=a CPUTot=1 RealMemory=1 AllocMem=0\n", None),
        ("NodeName=a CPUTot=1 RealMemory=1 AllocMem=1\n", 1),
        ("SelectTypeParameters=CR_Core,CR_LLN\nNodeName=a RealMemory=9\n", None),
        ("SelectTypeParameters=CR_CPU_Memory\nNodeName=a RealMemory=9\n", 9),
    ],
)
def test_memory_limits_only_a_slurm_that_schedules_it(read, text, memory):
    assert column(read(text), "memory_mib") == [memory]


def sinfo(layout, *nodes):
    return "".join(
        layout.format(*row) + "\n" for row in [("NODELIST", "CPUS", "GRES", "MEMORY"), *nodes]
    )


@pytest.mark.parametrize(
    "layout",
    [
        "{0:20.20}{1:20}{3:20}{2:20.20}",
        "{0:20.20} {1:5} {2:20.20} {3:8}",
        "{0:>20.20} {1:>5} {2:>20.20} {3:>8}",
        "{0:20.20}|{1}|{2:20.20}|{3}",
    ],
)
def test_sinfo_s_columns_of_a_fixed_width(read, refusal, layout):
    assert column(read(sinfo(layout, ("a", "8", "gpu:a100:16", "9"))), "gpus") == [16]
    for gres in (
        "gpu:nvidia_a100_80:16",
        "gpu:nvidia_a100_80:2,gpu:t4:2",
        "gpu:nvidia_a100-sxm4:8",
    ):
        assert "cut short" in refusal(sinfo(layout, ("a", "8", gres, "9")))
    cut_alike = [(f"compute-hall-north-r1-{n}", "8", "gpu:1", "9") for n in range(2)]
    message = refusal(sinfo(layout, *cut_alike))
    assert "is listed already" in message or "run together" in message


def test_sinfo_s_output_twice_is_one_cluster(read):
    assert read(sample("sinfo.txt") * 2).table == read(sample("sinfo.txt")).table


def test_sinfo_long_may_have_cut_the_memory(read):
    text = "NODELIST CPUS MEMORY TMP_DISK GRES\nn          64 {:>6}        0 gpu:2,nvme\n"
    assert noted(read(text.format(103100)), "may have lost digits")
    assert not noted(read(text.format(64000)), "may have lost digits")


def test_a_whole_record_that_opens_with_a_long_queue_is_not_cut(read):
    waiting = [
        job(1800 * n, max(1800 * n, 36_000 + 300 * n), max(1800 * n, 36_000 + 300 * n) + 300)
        for n in range(1, 41)
    ]
    assert read(dump(job(0, 0, 36_000), *waiting)).complete_from_us == 0


def test_commas_in_an_archive_s_tres_separate_nothing(read):
    tres = "billing=4,cpu=4,mem=8G,node=1"
    text = f"1|{at(0)}|{at(0)}|{at(9)}|9|{tres}|{tres}\n"
    trace = read(text, fields="JobID,Submit,Start,End,ElapsedRaw,ReqTRES,AllocTRES")
    assert rows(trace, "task duration_s cpu_milli") == [("1", 9, 4000)]
