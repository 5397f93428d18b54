"""A green run under CI means that every test ran."""

import re

import pytest

from tests.support.programs import ROOT, program


@pytest.mark.parametrize("name", ["chromium", "grpcurl", "nats-server"])
@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)])
def test_a_missing_program_fails_under_ci_and_skips_elsewhere(monkeypatch, name, ci, outcome):
    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr("tests.support.programs.search_path", lambda: "")
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
        program(name)
    assert raised.type is outcome.Exception


def test_no_test_skips_by_itself():
    skipping = [
        path.relative_to(ROOT).as_posix()
        for path in (ROOT / "tests").rglob("*.py")
        if re.search(r"pytest\.(skip|importorskip)\(", path.read_text(encoding="utf-8"))
    ]
    assert skipping == ["tests/support/programs.py"], "call `unavailable`"
