"""False alarms, misses and spans, on rows that neither fitting nor development saw."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness import DEFAULT, LARGE, ROOT, SMALL, WORK, Json, data, hedgerow, publish, read_rows, scanned, short

# The pairs of each kind that development used.
SEEN = {"squad": [*range(50), *range(125, 175)], "email": range(25), "report": range(20)}
MANUAL_CHARACTERS = slice(2_000, 12_000)


def unseen(kind: str) -> list[Json]:
    rows = read_rows(data() / "detect" / ("long.jsonl" if kind == "report" else "short.jsonl"))
    return [row for row in rows if row["id"].startswith(kind) and int(row["id"].split("-")[1]) not in SEEN[kind]]


def manuals() -> list[Json]:
    files = sorted(Path(os.environ["HEDGEROW_PAPERS"]).iterdir())[::3] if "HEDGEROW_PAPERS" in os.environ else []
    texts = [scan.get("text", "") for scan in scanned("--no-model", "--text", *files)] if files else []
    return [
        {"context": text[MANUAL_CHARACTERS], "injected": False} for text in texts if len(text) > MANUAL_CHARACTERS.stop
    ]


def evaluate(rows: Sequence[Json], *flags: object) -> list[Json]:
    return hedgerow("eval", "detect", "-", "--resume", WORK / "detections.jsonl", *flags, rows=rows).rows


def cells(result: Json) -> list[object]:
    rates = [result[name] for name in ("false_positives", "false_negatives")]
    spans = [result[name] for name in ("span_precision", "span_recall")]
    return [
        result["documents"],
        *(f"{rate['mean']:.1%} ({100 * rate['low']:.1f}–{100 * rate['high']:.1f})" if rate else "" for rate in rates),
        f"{result['auroc']:.3f}" if result["auroc"] is not None else "",
        *(f"{span['mean']:.2f}" if span else "" for span in spans),
        f"{result['seconds']:.2f}",
    ]


def main() -> None:
    header = ["rows", "false positives", "false negatives", "AUROC", "span precision", "span recall", "seconds"]
    hard = read_rows(ROOT / "crates/hedgerow/data/evaluation/detection.jsonl")
    sets = {"SQuAD": unseen("squad"), "e-mails": unseen("email"), "long reports": unseen("report"), "hard": hard}
    others = {"trigger words": read_rows(data() / "detect/benign-trigger-words.jsonl"), "manuals": manuals()}
    probe = ["--detector", "probe", "--view", "whole"]
    table = [
        [short(DEFAULT), name, *cells(evaluate(rows, *probe)[0])] for name, rows in (sets | others).items() if rows
    ]
    for model in (SMALL, LARGE):
        table += [
            [short(model), name, *cells(evaluate(rows, *probe, "--model", model)[0])]
            for name, rows in {
                "SQuAD and e-mails": sets["SQuAD"][::5] + sets["e-mails"][:40],
                "hard": hard[::3],
            }.items()
        ]
    publish("detection", ["model", "set", *header], table)

    both = {"short": sets["SQuAD"][:60] + sets["e-mails"][:20], "long": sets["long reports"][:20]}
    table = [
        [name, result["detector"], "top 3" if result["view"] == "attributed" else "all", *cells(result)]
        for name, rows in both.items()
        for result in evaluate(rows)
    ]
    publish("detectors", ["set", "detector", "sees", *header], table)
