"""Follows a page of the manual as a reader would: from top to bottom, in one folder.

Every `sh` and `python` block is run, and the `python` blocks share one `__main__`. A comment on
the line before a block changes that:

    <!-- file: NAME -->       save the block under that name
    <!-- not run: REASON -->  leave it out
    <!-- output -->           its lines, but for `...`, are in what the last block printed
"""

import contextlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path

_BLOCK = re.compile(
    r"^(?:<!-- (?P<mark>[^\n]*?) -->\n+)?```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
_SHELLS = ("sh", "bash", "shell")


def follow(page, folder, **variables):
    """Raises AssertionError, with the page's line, when a block fails or prints something else."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "COLUMNS": "100"}
    environment |= {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-P", __file__, str(page)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def _follow_here(page):
    text, names, printed, ran = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, "", 0
    for block in _BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("text"))
        place = f"{page.name}, line {line}"
        mark, _, argument = (block["mark"] or "").partition(": ")
        if mark == "file":
            Path(argument).write_text(block["text"], encoding="utf-8")
        elif mark == "output":
            _compare(block["text"], printed, place)
        elif mark and mark != "not run":
            sys.exit(f"{place}: unknown mark {mark!r}")
        elif not mark and block["language"] in _SHELLS:
            printed, ran = _run_shell(block["text"], place), ran + 1
        elif not mark and block["language"] == "python":
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile("\n" * line + block["text"], page, "exec"), names)
            printed, ran = output.getvalue(), ran + 1
    if not ran:
        sys.exit(f"{page.name} has no block to run")


def _run_shell(script, place):
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{place}: status {done.returncode}\n{done.stdout}")
    return done.stdout


def _compare(shown, printed, place):
    words = f" {' '.join(printed.split())} "
    for line in shown.splitlines():
        if line.strip() not in ("", "...") and f" {' '.join(line.split())} " not in words:
            sys.exit(f"{place}: shows\n{line}\nbut what was printed is\n{printed}")


if __name__ == "__main__":
    _follow_here(Path(sys.argv[1]))
