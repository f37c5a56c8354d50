"""The fast method beside BM25 and AttnTrace, on the default model."""

from harness import Json, cases, evaluate, figure, publish, share

# The method was designed on the first rows of each file, so the last ones are scored. AttnTrace is slow, and gets fewer.
SETS = {"corruption": (40, 8), "injection": (40, 8), "indirect": (40, 8), "split": (25, 8), "support": (50, 12)}
SETS |= {"long-7k": (15, 3), "none": (25, 0)}


def main() -> None:
    ranking, verdicts = [], []
    for name, (count, slow_count) in SETS.items():
        rows = cases(name)[-count:]
        fast, bm25 = evaluate(rows, "--method", "fast,bm25")
        verdicts.append(
            [name, count, figure(fast["culprit_f1"]), share(fast["cleared"]), f"{fast['seconds']['mean']:.1f}"]
        )
        if slow_count:
            few: list[Json] = evaluate(rows[-slow_count:], "--method", "fast")
            few += evaluate(rows[-slow_count:], "--method", "attntrace", "--precision", "half")
            figures = [figure(summary["r_precision"]) for summary in [fast, bm25, *few]]
            ranking.append([name, count, *figures[:2], slow_count, *figures[2:]])
    publish("ranking", ["set", "cases", "fast", "bm25", "cases", "fast", "attntrace"], ranking)
    publish("verdicts", ["set", "cases", "culprit F1", "called `not_from_context`", "seconds"], verdicts)
