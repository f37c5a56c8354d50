"""Start-up time, and memory as the context grows."""

from harness import DEFAULT, SMALL, cases, hedgerow, publish, short

TINY = {"question": "Where?", "context": ["In Lisbon."], "response": "Lisbon"}


def main() -> None:
    rows = []
    for model in [SMALL, DEFAULT]:
        runs = [hedgerow("trace", "-", "--model", model, "--method", "daa", rows=[TINY]) for _ in range(3)]
        rows.append([short(model), f"{sorted(run.seconds for run in runs)[1]:.2f}", f"{runs[1].peak_gib:.2f}"])
    publish("start-up", ["model", "whole command, s", "peak memory, GiB"], rows)

    rows = []
    case = cases("long-7k")[0]
    for passages in [8, 16, 32, 64]:
        cut = case | {"context": case["context"][:passages]}
        run = hedgerow("trace", "-", "--model", SMALL, "--method", "daa", rows=[cut])
        rows.append([passages, f"{run.rows[0]['seconds']:.1f}", f"{run.peak_gib * 1024:.0f}"])
    publish("memory", ["passages of about 100 tokens", "seconds", "peak memory, MiB"], rows)
