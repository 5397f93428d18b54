import pytest

from schedlab_core.traces.formats.submit_line import read_submit_line, scheduling_only
from tests.support.sacct import dump, job
from tests.support.traces import column

LINES = {
    "sbatch -N2 -n 8 --mem=4G --qos high run.sh -p 3": [
        {"nodes": "2", "ntasks": "8", "mem": "4G", "qos": "high"}
    ],
    "/usr/bin/sbatch --dep=afterok:5 --part a,b --exclu --tasks-per-node 2 x": [
        {"dependency": "afterok:5", "partition": "a,b", "ntasks-per-node": "2"}
    ],
    "sbatch -HWvc4 --nice --exclusive run.sh": [
        {"hold": "", "cpus-per-task": "4", "nice": "", "exclusive": ""}
    ],
    "srun -W 30 --pty -G 2 bash -c hostname": [{"gpus": "2"}],
    "salloc --site-flag --x11 -w n[1-2]": [{"nodelist": "n[1-2]"}],
    "sbatch -n 1 : -p gpu -G4 run.sh : -n 9": [{"ntasks": "1"}, {"partition": "gpu", "gpus": "4"}],
    "srun -n1 server -p 80 : -n 4 client": [{"ntasks": "1"}, {"ntasks": "4"}],
    """sbatch -J 'a b' --wrap="x -n 3 | y" -C "a|b" """: [{"job-name": "a b", "constraint": "a|b"}],
    # Slurm keeps no quotes, so only what can be nothing else counts after a text with spaces.
    "sbatch --wrap=python x.py -n 4 -d data -d afterok:7": [{"dependency": "afterok:7"}],
    "sbatch --wrap sleep 1; sbatch -d afterok:7 next.sh": [{}],
    "sbatch -J my run --array=1-9%2 x.sh": [{"job-name": "my", "array": "1-9%2"}],
    "sbatch -J run x.sh -d afterok:7": [{"job-name": "run"}],
    "sbatch -p": [{"partition": ""}],
    "python submit.py -n 4": [{}],
}


@pytest.mark.parametrize("line", LINES)
def test_options_end_at_the_script(line):
    assert read_submit_line(line).components == LINES[line]


def test_a_line_keeps_only_what_scheduling_needs():
    line = (
        "/home/ann/bin/sbatch -A secret -J thesis --reservation=course -o /home/ann/out -F /home/n "
        "--mail-user ann@example.org --exclusive -d afterok:5 : -p a,b /home/ann/run.sh --key=1"
    )
    assert scheduling_only(line, lambda kind, name: f"{kind}{len(name)}") == (
        "sbatch --account=account6 --job-name=job6 --reservation=reservation6 --nodefile=/x "
        "--exclusive --dependency=afterok:5 : --partition=partition1,partition1"
    )
    for whole in LINES.keys() - {line for line in LINES if "'" in line}:
        short = scheduling_only(whole, lambda _, name: name)
        assert read_submit_line(short) == read_submit_line(whole)


@pytest.mark.parametrize("leave_out", [(), ("Constraints",)])
def test_bars_quotes_and_line_breaks_stay_in_their_own_cells(read, leave_out):
    wrap = "sbatch -C ib|nvme --nice=5 --wrap=echo \"a | b\nls | wc -l\n\necho 'done"
    jobs = [
        job(1, line="-C a|b|c --nice=7", JobName="x|y", Constraints="a|b|c"),
        job(2, SubmitLine=wrap, Constraints="ib|nvme"),
        job(3, line="--nice=9 --comment=|||", runs=None),
    ]
    trace = read(dump(jobs, leave_out))
    assert column(trace, "slurm_constraint") == ["a|b|c", "ib|nvme", ""]
    assert column(trace, "slurm_nice") == [7, 5, 9]
    assert column(trace, "cpu_milli") == [4000] * 3
