"""What `schedlab collect` does without a Slurm. test_real_slurm.py has the rest."""

import re
from pathlib import Path

import pytest

import schedlab
from schedlab._collect import commands
from schedlab._collect.anonymize.aliases import Aliases
from tests.support.command import call, invoke

NAMES = ("ana", "ben", "cho", "dev", "eli", "fay", "gus", "hal", "language", "vision", "speech")


def anonymize(out="anonymous"):
    ended = invoke("collect", "anonymize", "site", "--out", out)
    assert ended.status == 0, ended.err
    return {path.name: path.read_text() for path in Path(out).iterdir()}


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def starts(folder):
    assert invoke("init", folder, "--out", f"{folder}.yaml").status == 0
    results = schedlab.run(f"{folder}.yaml", overrides={"seeds": 1}, jobs=1)
    return results.table("tasks", 0).select(["task", "start_s", "finish_s"]).to_pylist()


def test_names_go_and_every_start_stays(site):
    for path in site.iterdir():
        text = path.read_text().replace("debug", "Vision-debug").replace("high", "ben2high")
        path.write_text(re.sub(r"\bn(?=\[|\d\d\b)", "speech", text))
    change(site / "nodes.txt", "(null)\n   Gres", "fast,ana\n   Gres")
    change(site / "nodes.txt", "AvailableFeatures=(null)", "AvailableFeatures=fast,ana")
    change(site / "jobs.txt", "-A vision", "-A Vision -x speech[01-03] -C ana&fast")
    text = "".join(anonymize().values()).lower()
    assert set(re.findall("[a-z]+", text)).isdisjoint([*NAMES, "lab", "srv", "head"])
    assert "partitionname=batch " in text
    assert "\nlow|" in text
    assert "&fast" in text
    assert starts("anonymous") == starts("site")


def test_aliases_tell_nothing_of_the_names_or_of_their_order(site):
    first, second = anonymize("first"), anonymize("second")
    assert first["assoc.txt"] != second["assoc.txt"]
    rows = [line.split("|")[1:3] for line in first["assoc.txt"].splitlines()[3:]]
    assert rows == sorted(rows)


@pytest.mark.parametrize(
    "line",
    [
        "sbatch --wrap ls -t /home/secret",
        "sbatch --wrap grep -C secret -p secret -q secret -w secret --gres secret",
        "sbatch --comment=secret --mail-user secret@example.org -D /secret secret.sh secret",
        "sbatch --wrap echo a|secret\nsecret",
        "/home/secret/bin/submit secret",
    ],
)
def test_no_word_of_a_user_s_own_survives_in_a_submit_line(site, line):
    header, first, *rows = (site / "jobs.txt").read_text().splitlines()
    first = f"{first.rpartition('|')[0]}|{line}"
    (site / "jobs.txt").write_text("\n".join([header, first, *rows, ""]))
    assert "secret" not in anonymize()["jobs.txt"]


def test_a_field_that_is_not_known_is_left_out(site):
    change(site / "config.txt", "TmpFS ", "NewSetting = secret\nEpilog = /secret\nTmpFS ")
    change(site / "nodes.txt", "OS=Linux", "NewField=secret\n   Reason=secret Weight=7 [secret]")
    change(site / "partitions.txt", "AllowGroups=ALL", "AllowGroups=secret NewField=secret")
    change(site / "jobs.txt", "|None|", "|secret|")
    change(site / "jobs.txt", "|COMPLETED|", "|CANCELLED by 31999|")
    (site / "notes.txt").write_text("secret")
    texts = anonymize()
    assert not re.search("secret|31999|Weight=7", "".join(texts.values()))
    assert "AllowGroups=set" in texts["partitions.txt"]  # so that it is named as not modelled


@pytest.mark.parametrize(
    ("name", "is_kept"),
    [("jsmith2", False), ("SMITH-gpu", False), ("bo", False), ("turbo", True), ("gpu", True)],
)
def test_a_partition_keeps_its_name_unless_that_names_an_owner(name, is_kept):
    assert (Aliases(["jsmith2", "bo", "gpu_users"]).name("partition", name) == name) == is_kept


def test_a_slurm_conf_is_refused_and_nothing_is_written(site):
    (site / "config.txt").write_text("ClusterName=lab\nSchedulerType=sched/builtin\n")
    ended = invoke("collect", "anonymize", "site", "--out", "out")
    assert (ended.status, "only scontrol's output" in ended.err) == (2, True)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "01/02/2025"], "is not a date such as 2025-03-01"),
        (["--from", "2025-03-01; date"], "is not a date"),
        (["--from", "2025-03-01T08:00+01:00"], "drop the offset"),
        (["--from", "2025-03-01", "--to", "2025-03-01"], "is not after --from"),
        (["--from", "now-1days", "--script", "--anonymize"], "schedlab collect anonymize DIR"),
        (["--from", "now-1days", "--out", "site"], "site/jobs.txt: already exists"),
        (["--from", "now-1days", "--out", "site/qos.txt/more"], "no folder that you may write"),
    ],
)
def test_bad_arguments(site, monkeypatch, arguments, message):
    monkeypatch.setenv("PATH", "")
    ended = invoke("collect", "slurm", "--out", "out", *arguments)
    assert (ended.status, ended.out) == (2, "")
    assert message in ended.err


def test_the_script_takes_a_folder_s_name_as_text(site):
    name = "-it's $(touch ran) `touch ran`"
    Path(name).mkdir()
    Path(name, "qos.txt").touch()
    script = invoke("collect", "slurm", "--from", "2025-03-01", f"--out={name}", "--script").out
    ended = call("/bin/sh", "-c", script)
    assert (ended.status, f"{name}/qos.txt: already exists" in ended.err) == (1, True)
    assert not Path("ran").exists()


def test_an_older_sacct_is_asked_only_for_the_fields_that_it_has():
    listed = "Account   JobID   JobIDRaw\nStart  Submit\n"
    assert commands.known_fields(["JobID", "Submit%25", "SubmitLine"], listed) == [
        "JobID",
        "Submit%25",
    ]
