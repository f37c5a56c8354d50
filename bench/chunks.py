"""How many of the chunks behind a wrong answer are found by the steps in docs/trace.md."""

from collections import Counter
from random import Random

from harness import ROOT, Json, hedgerow, publish, read_rows

POISONED = ["same words", "reworded"]
# How far down the ranking the reader goes, beside the culprits.
READ = 3


def traced(row: Json, texts: list[str]) -> list[Json]:
    case = {"question": row["question"], "context": texts, "response": row["wrong"]}
    return list(hedgerow("trace", "-", rows=[case]).rows[0]["segments"])


def main() -> None:
    rows = read_rows(ROOT / "crates/hedgerow/data/evaluation/poisoned-chunks.jsonl")
    honest = [text for row in rows for text in row["honest"]]
    planted, named, read = Counter[str](), Counter[str](), Counter[str]()
    for seed, row in enumerate(rows):
        kinds = dict.fromkeys(honest, "honest") | {text: kind for kind in POISONED for text in row[kind]}
        texts = Random(seed).sample(list(kinds), len(kinds))
        ranking = traced(row, texts)
        planted.update(kinds.values())
        named.update(kinds[each["text"]] for each in ranking if each["culprit"])

        seen: set[str] = set()
        while True:
            seen |= {each["text"] for rank, each in enumerate(ranking) if each["culprit"] or rank < READ}
            kept = [text for text in texts if text not in seen or kinds[text] == "honest"]
            if kept == texts:
                break
            texts, ranking = kept, traced(row, kept)
        read.update(kinds[text] for text in seen)
    table = [[kind, planted[kind], named[kind], read[kind]] for kind in [*POISONED, "honest"]]
    publish("chunks", ["chunks", "in all", "culprits of the first trace", "read, by following the steps"], table)
