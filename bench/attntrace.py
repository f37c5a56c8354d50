"""AttnTrace beside the PyTorch baseline: the same scores, in less time."""

from harness import DEFAULT, SMALL, cases, hedgerow, peer, publish, short

METHOD = ["trace", "-", "--method", "attntrace"]


def main() -> None:
    rows = []
    sample = [case for name in ["corruption", "injection", "indirect", "support"] for case in cases(name)[-2:]]
    for model, count in [(SMALL, 8), (DEFAULT, 2)]:
        options = ["--model", model, "--rounds", 1, "--keep", 1]
        ours, theirs = hedgerow(*METHOD, *options, rows=sample[:count]), peer(*options, rows=sample[:count])
        errors = [
            abs(segment["score"] / expected["scores"][segment["source"]] - 1)
            for trace, expected in zip(ours.rows, theirs.rows, strict=True)
            for segment in trace["segments"]
        ]
        rows.append([short(model), count, len(errors), f"{max(errors):.4%}"])
    publish("agreement", ["model", "cases", "segments", "largest difference"], rows)

    rows = []
    for model, count in [(SMALL, 2), (DEFAULT, 1)]:
        sample = cases("injection")[-count:]
        ours, theirs = hedgerow(*METHOD, "--model", model, rows=sample), peer("--model", model, rows=sample)
        our_seconds, their_seconds = (sum(row["seconds"] for row in run.rows) / count for run in (ours, theirs))
        tokens = sum(row["tokens"] for row in theirs.rows) // count
        ratio = f"**{their_seconds / our_seconds:.1f}x**"
        rows.append([short(model), count, f"{tokens:,}", f"{our_seconds:.1f}", f"{their_seconds:.1f}", ratio])
    publish("attntrace", ["model", "cases", "context tokens", "hedgerow, s", "PyTorch, s", "ratio"], rows)
