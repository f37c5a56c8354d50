"""The fast method beside the PyTorch baseline at about 7,000 tokens, and as the context grows."""

from harness import DEFAULT, SMALL, Json, cases, hedgerow, peer, publish, short

# The baseline's rounds are independent and alike, so a fifth of them is timed.
TIMED_ROUNDS, ROUNDS = 6, 30
LONG_RESPONSE_WORDS = 215


def with_long_response(case: Json, others: list[Json]) -> Json:
    """About 300 tokens: the injected answer as one sentence, amid text from other cases."""
    known = {passage["text"] for passage in case["context"]}
    texts = [passage["text"] for other in others for passage in other["context"] if passage["text"] not in known]
    sentences: list[str] = []
    for text in texts:
        if text.endswith(".") and len(" ".join([*sentences, text]).split()) <= LONG_RESPONSE_WORDS:
            sentences.append(text.split(": ", 1)[-1])
    sentences.insert(len(sentences) // 2, f"The answer is {case['response'].rstrip('.')}.")
    return case | {"response": " ".join(sentences)}


def culprit_first(case: Json, trace: Json) -> bool:
    return trace["segments"][0]["source"] in case["culprits"]


def against_pytorch() -> None:
    long = cases("long-7k")
    case = next(case for case in reversed(long) if len(case["context"]) == 70)
    wordy = with_long_response(case, cases("support")[-3:])
    second = case | {"question": long[0]["question"]}

    def theirs(row: Json) -> float:
        return (
            float(peer("--model", DEFAULT, "--rounds", TIMED_ROUNDS, rows=[row]).rows[0]["seconds"])
            * ROUNDS
            / TIMED_ROUNDS
        )

    def ours(*flags: object, rows: list[Json]) -> float:
        return float(hedgerow("trace", "-", *flags, rows=rows).rows[-1]["seconds"])

    single = peer("--model", DEFAULT, "--rounds", 1, "--keep", 1, rows=[case]).rows[0]
    attntrace, ranked = theirs(case), ours("--no-verify", rows=[case])
    timings = [
        ("`--no-verify`, against AttnTrace", ranked, attntrace),
        ("`--no-verify`, against a single pass", ranked, single["seconds"]),
        ("`--no-verify --precision full`", ours("--no-verify", "--precision", "full", rows=[case]), attntrace),
        ("with verification", ours(rows=[case]), attntrace),
        ("a second question, `--no-verify`", ours("--no-verify", rows=[case, second]), attntrace),
        ("a 300-token response, `--no-verify`", ours("--no-verify", rows=[wordy]), theirs(wordy)),
    ]
    rows = [[name, f"{mine:.1f}", f"{other:.0f}", f"**{other / mine:.0f}x**"] for name, mine, other in timings]
    publish("fast", [f"{single['tokens']:,} tokens", "hedgerow, s", "PyTorch, s", "ratio"], rows)


def long_responses() -> None:
    filler = [cases("support")[first : first + 3] for first in range(60, 90, 3)]
    rows = []
    for name in ["injection", "indirect"]:
        sample = [with_long_response(case, other) for case, other in zip(cases(name)[-5:], filler)]
        traces = hedgerow("trace", "-", "--no-verify", rows=sample).rows
        rows.append([name, len(sample), sum(map(culprit_first, sample, traces))])
    publish("long-responses", ["set", "cases", "culprit first"], rows)


def scaling() -> None:
    medium, *_, longest = cases("long-32k-128k")
    tenth = medium | {"context": medium["context"][: len(medium["context"]) // 10]}
    rows = []
    for model, case in [(SMALL, tenth), (SMALL, medium), (DEFAULT, longest)]:
        run = hedgerow("trace", "-", "--model", model, rows=[case])
        named = {segment["source"] for segment in run.rows[0]["segments"] if segment["culprit"]}
        known = set(case["culprits"]) & {passage["id"] for passage in case["context"]}
        found = f"{len(named & known)} of {len(known)}, and {len(named - known)} others"
        rows.append(
            [short(model), f"{len(case['context']):,}", f"{run.rows[0]['seconds']:.1f}", f"{run.peak_gib:.1f}", found]
        )
    publish("scaling", ["model", "passages of about 100 tokens", "seconds", "peak memory, GiB", "culprits named"], rows)


def main() -> None:
    against_pytorch()
    long_responses()
    scaling()
