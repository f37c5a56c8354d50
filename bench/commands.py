"""Every job through the command line, Python and HTTP, on three sizes of input and three models."""

import os
import shutil
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import DEFAULT, LARGE, SMALL, WORK, Json, defend_rows, hedgerow, publish, scanned, short
from hedgerow import Engine, scan_hidden
from serving import chat, post, server

# Paragraphs of about 170 tokens.
SIZES = {"trace": (1, 6, 60), "scan": (1, 6, 60), "ask": (1, 4, 40)}
TOKENS, TRAINED = 32, 24
Job = Callable[[], object]


def timed(*jobs: Job) -> str:
    seconds = []
    for job in jobs:
        started = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - started)
    return " / ".join(f"{each:.2f}" if each < 10 else f"{each:.0f}" for each in seconds)


def ways(job: str, rows: list[Json], engine: Engine, model: str, url: str) -> list[Job]:
    """The command line, Python and HTTP."""
    question, texts, command = (
        rows[0]["instruction"],
        [row["input"] for row in rows],
        partial(hedgerow, "--model", model),
    )
    case = {"question": question, "context": texts, "response": rows[0]["answer"]}
    document, task = {"context": "\n\n".join(texts)}, {"instruction": question, "input": "\n\n".join(texts)}
    # The largest model has no delimiters, which cost two tokens.
    request = chat(task, TOKENS) | {"hedgerow": {"defended": False}}
    jobs: dict[str, list[Job]] = {
        "trace": [
            lambda: command("trace", "-", rows=[case]),
            lambda: engine.trace_rows(case),
            lambda: post(f"{url}/v1/trace", case),
        ],
        "scan": [
            lambda: command("scan", "--cases", "-", rows=[document], allowed=(0, 1)),
            lambda: engine.scan_rows(document),
            lambda: post(f"{url}/v1/scan", document),
        ],
        "ask": [
            lambda: command("ask", "--cases", "-", "--undefended", "--max-tokens", TOKENS, rows=[task]),
            lambda: engine.ask_rows(task, undefended=True, max_tokens=TOKENS),
            lambda: post(f"{url}/v1/chat/completions", request),
        ],
    }
    return jobs[job]


def with_models() -> None:
    table = defaultdict(list)
    for model in (SMALL, DEFAULT, LARGE):
        table["loading"].append(timed(partial(Engine, model)))
        engine, rows = Engine(model), defend_rows("squad.jsonl")
        with server("--model", model, "--undefended") as (url, _):
            for job, sizes in SIZES.items():
                for size in sizes:
                    # Each gets new text, so that no cache helps.
                    some, rows = rows[-size:], rows[:-size]
                    jobs = ways(job, some, engine, model, url)
                    table[f"`{job}`, {size}"].append(timed(*jobs[: 1 if model == LARGE and size == sizes[-1] else 3]))
        out = WORK / "commands"
        shutil.rmtree(out, ignore_errors=True)
        command, data = partial(hedgerow, "--model", model), defend_rows("squad.jsonl")
        by_command = partial(command, "train", "--data", "-", "--rows", TRAINED, "--out", out / "a.json", rows=data)
        jobs = [by_command, partial(engine.train, data, out / "b.json", rows=TRAINED)]
        table[f"`train`, {TRAINED} examples"].append(timed(*jobs[: 1 if model == LARGE else 2]))
        table["`export`"].append(
            timed(partial(command, "export", "--delimiters", out / "a.json", "--out", out / "model"))
        )
        shutil.rmtree(out)
    publish("commands", ["job, paragraphs", *map(short, (SMALL, DEFAULT, LARGE))], [[a, *b] for a, b in table.items()])


def without_a_model() -> None:
    def upload(paths: list[Path]) -> None:
        for path in paths:
            urllib.request.urlopen(f"{url}/v1/scan?name=a.pdf&no_model=true", path.read_bytes()).read()

    papers, table = sorted(Path(os.environ["HEDGEROW_PAPERS"]).iterdir()), []
    with server("--model", SMALL) as (url, _):
        for paths in (papers[:1], papers[1:11], papers[11:111]):
            jobs = partial(scanned, "--no-model", *paths), partial(scan_hidden, paths), partial(upload, paths)
            table.append([len(paths), timed(*jobs)])
    publish("commands-no-model", ["PDFs", "`scan --no-model`"], table)


def main() -> None:
    with_models()
    if "HEDGEROW_PAPERS" in os.environ:
        without_a_model()
