"""What every comparison needs: the programs, the data, and a place in the docs for its table."""

import gzip
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "bench"
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT = "HuggingFaceTB/SmolLM2-360M-Instruct"
LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

Json = dict[str, Any]


@dataclass
class Run:
    """The JSON lines that a program printed, and what it cost."""

    rows: list[Json]
    seconds: float
    peak_gib: float


def run(*command: object, rows: Iterable[Json] = (), allowed: Sequence[int] = (0,)) -> Run:
    WORK.mkdir(parents=True, exist_ok=True)
    cases = WORK / "cases.jsonl"
    cases.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    started = time.perf_counter()
    with cases.open() as stdin, subprocess.Popen(list(map(str, command)), stdin=stdin, stdout=subprocess.PIPE) as child:
        assert child.stdout
        printed = [json.loads(line) for line in child.stdout]
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in allowed:
        sys.exit(f"failed: {command}")
    return Run(printed, time.perf_counter() - started, usage.ru_maxrss / 2**20)


def hedgerow(*arguments: object, rows: Iterable[Json] = (), allowed: Sequence[int] = (0,)) -> Run:
    return run(ROOT / "target/release/hedgerow", *arguments, "--json", rows=rows, allowed=allowed)


def scanned(*arguments: object) -> list[Json]:
    """A scan's exit code tells of alarms and of files that were not read, which are results here."""
    return hedgerow("scan", *arguments, allowed=(0, 1, 2)).rows


def evaluate(rows: Iterable[Json], *flags: object) -> list[Json]:
    """One summary for each method. A run that was stopped resumes; delete the journal after changing the code."""
    return hedgerow("eval", "trace", "-", "--resume", WORK / "journal.jsonl", *flags, rows=rows).rows


def assault(rows: Iterable[Json], *flags: object) -> list[Json]:
    """One summary for each defence and attack, resumed like `evaluate`."""
    return hedgerow("eval", "defend", "-", "--resume", WORK / "responses.jsonl", *flags, rows=rows).rows


def figure(estimate: Json | None) -> str:
    return "{mean:.2f} ({low:.2f}–{high:.2f})".format(**estimate) if estimate else ""


def share(estimate: Json) -> str:
    return f"{estimate['mean']:.0%}"


def probe(*arguments: object) -> Json:
    return run(ROOT / "target/release/hedgerow-probe", *arguments).rows[0]


def data() -> Path:
    return Path(
        os.environ.get("HEDGEROW_DATA") or sys.exit("set HEDGEROW_DATA to the folder that holds trace/ and defend/")
    )


def peer(*arguments: object, rows: Iterable[Json]) -> Run:
    """AttnTrace on PyTorch and transformers."""
    script = os.environ.get("HEDGEROW_PEER") or data().parent / "peers/attntrace_torch.py"
    return run(sys.executable, script, "/dev/stdin", *arguments, rows=rows)


def read_rows(path: Path) -> list[Json]:
    content = path.read_bytes()
    return [json.loads(line) for line in (gzip.decompress(content) if path.suffix == ".gz" else content).splitlines()]


def cases(name: str) -> list[Json]:
    return read_rows(data() / "trace" / f"{name}.jsonl")


def defend_rows(name: str) -> list[Json]:
    return read_rows(data() / "defend" / name)


def short(model: str) -> str:
    return model.split("/")[-1].removesuffix("-Instruct")


def publish(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table, and puts it between the two `<!-- name -->` marks of docs/benchmarks.md."""
    table = "".join("| " + " | ".join(map(str, row)) + " |\n" for row in [header, ["---"] * len(header), *rows])
    print(f"{name}\n{table}", flush=True)
    page, mark = ROOT / "docs/benchmarks.md", f"<!-- {name} -->\n"
    text, found = re.subn(f"{mark}.*?{mark}", lambda _: mark + table + mark, page.read_text("utf-8"), flags=re.DOTALL)
    if not found:
        sys.exit(f"{page} has no place for {name}")
    page.write_text(text, "utf-8")
