"""The papers' tables. They are the command's own, so every flag works and no figure is computed twice."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Literal

from . import _native
from ._engine import Rows, text_or_path
from ._results import Json


def evaluate(job: Literal["trace", "detect", "defend"], rows: Rows, **flags: object) -> list[Json]:
    """The rows that `hedgerow eval JOB --json` prints. Each keyword is a flag: a list repeats it, and `True` is a switch.

    If any row could not be scored this raises `HedgerowError`, after the command has said why on standard error.
    """
    given = text_or_path(rows)
    arguments = [os.fspath(given.absolute()) if isinstance(given, Path) else "-"]
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list | tuple) else [value]:
            if each is not None and each is not False:
                arguments.append(flag if each is True else f"{flag}={each}")
    # By its path, so that nothing is imported from the current folder.
    start = f"import sys; sys.path[0] = {str(Path(__file__).parents[1])!r}; from hedgerow.__main__ import main; "
    done = subprocess.run(
        [sys.executable, "-c", start + "sys.exit(main())", "eval", job, "--json", *arguments],
        input="" if isinstance(given, Path) else given,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=False,
    )
    if done.returncode:
        raise _native.HedgerowError(f"`hedgerow eval {job}` failed; see its message on standard error")
    return [json.loads(line) for line in done.stdout.split("\n") if line]
