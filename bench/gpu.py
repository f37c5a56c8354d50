"""The whole check of the CUDA backend, beside PyTorch on the same GPU. It uses no network.

    cargo build --release --workspace
    python bench/gpu.py --peer attntrace_torch.py

Needs torch, transformers, compute-sanitizer, a GPU of 80 GB and 17 GB of temporary space. Prints each figure with its
target as soon as it is known, and fails if any is missed.
"""

import argparse
import gc
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from gpu_models import SHAPES, TINY, make_tokenizer, measure, training_rows, write_checkpoint
from harness import ROOT, Json, run
from ltbd_torch import Peer

TOLERANCE, LABEL_TOKENS, SANITIZER_SECONDS = 2e-2, 32, 60
# The speed targets are set for this shape.
TIMED = "Llama-3.1-8B"
# Of the random weights. The last is transformers' own, and is the one that is timed; it magnifies any rounding.
SPREADS = [0.01, 0.02]


class Check:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.tokenizer, self.rng = options, make_tokenizer(), random.Random(0)
        self.torch_device = "cpu" if options.tiny else "cuda"
        self.device = "auto" if options.tiny else "cuda"
        self.missed = 0

    def report(self, name: str, figure: str, target: str, met: bool, binding: bool = True) -> None:
        self.missed += binding and not met
        verdict = ("met" if met else "MISSED") if binding else "not judged"
        print(f"| {'tiny: ' * self.options.tiny}{name} | {figure} | {target} | {verdict} |", flush=True)

    def attempt(self, step: Callable[..., None], *arguments: object) -> None:
        """A step that fails leaves the later ones their turn on the GPU."""
        try:
            step(*arguments)
        except (Exception, SystemExit):  # noqa: BLE001
            traceback.print_exc()
            self.report(", ".join(map(str, [*arguments[:1], step.__name__])), "failed", "runs", False)
        release()

    def hedgerow(self, *arguments: object, rows: list[Json]) -> list[Json]:
        return run(self.options.bin / "hedgerow", *arguments, "--device", self.device, "--json", rows=rows).rows

    def doctor(self) -> None:
        [found] = self.hedgerow("doctor", rows=[])
        errors = [check["error"] for check in found["checks"]]
        figure = found["problem"] or f"{found['gpus'][0]['name']}, at most {max(errors):.1e}"
        self.report("doctor", figure, "passes", not found["problem"], not self.options.tiny)

    def sanitizer(self) -> None:
        """Checks hedgerow's kernels, not cuBLAS's. Failed calls are left to their callers, as some only probe."""
        sources = (ROOT / "crates/hedgerow-compute/src/cuda/kernels").glob("*.cu")
        kernels = [name for source in sources for name in re.findall(r"\nKERNEL (\w+)", source.read_text("utf-8"))]
        flags = ["--error-exitcode", "1", "--report-api-errors", "no"]
        flags += [flag for name in kernels for flag in ["--kernel-name", f"kne={name}"]]
        for tool in ["memcheck", "racecheck"]:
            figure, clean = "not installed", False
            if shutil.which("compute-sanitizer"):
                # Unlike Python's own timeout, this also ends the program that the sanitizer started.
                command = ["timeout", "--kill-after=5", str(SANITIZER_SECONDS), "compute-sanitizer", "--tool", tool]
                doctor = [self.options.bin / "hedgerow", "doctor", "--device", self.device]
                done = subprocess.run([*command, *flags, *doctor], capture_output=True, text=True, check=False)
                figure = "out of time" if done.returncode == 124 else f"exit status {done.returncode}"
                clean = done.returncode == 0
                if not clean:
                    print(done.stdout[-3000:], done.stderr[-1000:], file=sys.stderr)
            self.report(f"compute-sanitizer, {tool}", figure, "clean", clean, not self.options.tiny)

    def parity(self, name: str, folder: Path, spread: float) -> None:
        shape: Json = SHAPES[name] | (TINY if self.options.tiny else {}) | {"initializer_range": spread}
        ids = [self.rng.randrange(shape["vocab_size"]) for _ in range(508)]
        learned = [self.rng.gauss(0, spread) for _ in range(4 * shape["hidden_size"])]
        case = {"ids": ids[8:], "targets": ids[:8], "places": [3, 40, 41, 480], "learned": learned}
        model = write_checkpoint(folder, shape, self.tokenizer, self.torch_device)
        theirs, exact = measure(model, case), measure(model.float(), case)
        del model
        release()
        [ours] = run(self.options.bin / "hedgerow-probe", "parity", folder, "--device", self.device, rows=[case]).rows
        for part, expected in exact.items():
            actual = [torch.tensor(ours[part]).flatten(), theirs[part]]
            our_error, their_error = (float((values - expected).norm() / expected.norm()) for values in actual)
            figure = f"{our_error:.1e}; PyTorch in bf16 {their_error:.1e}"
            self.report(f"{name}, σ = {spread}, {part}", figure, f"within {TOLERANCE} of f32", our_error <= TOLERANCE)

    def case(self, tokens: int) -> Json:
        """No passage repeats, so that no cache helps."""
        words = " ".join(row["input"] for row in training_rows()).split()
        context: list[Json] = []
        while tokens > 0:
            first = self.rng.randrange(len(words) - 80)
            text = f"Note {self.rng.randrange(10**6)}: {' '.join(words[first : first + 80])}"
            context.append({"id": str(len(context)), "text": text})
            tokens -= len(self.tokenizer.encode(text))
        response = "The lighthouse was automated in 1986, and its cottages now house a small seabird observatory."
        return {"id": "case", "question": "What became of the lighthouse?", "context": context, "response": response}

    def tracing(self, name: str, folder: Path) -> None:
        lengths = [400] if self.options.tiny else [10_000, 30_000] if name == TIMED else [10_000]
        # The first case warms both sides up.
        cases = [self.case(tokens) for tokens in [lengths[0], *lengths]]
        flags = ["--model", folder, "--device", self.torch_device]
        printed = [run(sys.executable, self.options.peer, "/dev/stdin", *flags, rows=cases).rows]
        printed += [
            self.hedgerow("trace", "-", "--model", folder, "--method", m, rows=cases) for m in ["attntrace", "fast"]
        ]
        binding = name == TIMED and not self.options.tiny
        for index, tokens in enumerate(lengths, 1):
            peer, attntrace, fast = (rows[index]["seconds"] for rows in printed)
            for method, seconds, ratio in [("attntrace", attntrace, 1), ("fast", fast, 10)]:
                figure = f"{seconds:.2f} s; PyTorch {peer:.2f} s; {peer / seconds:.1f}x"
                self.report(
                    f"{name}, {method}, {tokens:,} tokens", figure, f"{ratio}x", peer >= ratio * seconds, binding
                )
            if tokens == 10_000:
                self.report(f"{name}, fast, {tokens:,} tokens", f"{fast:.2f} s", "under 1 s", fast < 1, binding)

    def training(self, name: str, folder: Path) -> None:
        rows = training_rows()[: 16 if self.options.tiny else 192]
        flags = ["--recipe", "paper", "--rows", len(rows), "--label-tokens", LABEL_TOKENS]
        [ours] = self.hedgerow(
            "train", "--model", folder, "--data", "-", "--out", folder / "delimiters", *flags, rows=rows
        )
        peer: Any = Peer(str(folder), torch.bfloat16)
        peer.model.to(self.torch_device)
        peer.model.model.forward = unhooked(peer.model.model.forward)
        with torch.device(self.torch_device):
            peer.seconds(rows[:4], 2)
            for setup, micro_batch, ratio in [("one sequence at a time", 1, 2), ("batched", 12, 1)]:
                peer.micro_batch = micro_batch
                theirs = peer.seconds(rows, LABEL_TOKENS)
                figure = f"{len(rows) / ours['seconds']:.1f} rows/s; PyTorch {len(rows) / theirs:.1f}"
                met = theirs >= ratio * ours["seconds"]
                self.report(f"{name}, training, {setup}", figure, f"{ratio}x", met, not self.options.tiny)

    def other_commands(self, name: str, folder: Path) -> None:
        """They have no target, and on random weights their results mean nothing."""
        profile, document = folder / "profile", folder / "document.txt"
        document.write_text("\n\n".join(passage["text"] for passage in self.case(10_000)["context"]), "utf-8")

        def attempt(command: str, *flags: object, allowed: tuple[int, ...] = (0,)) -> None:
            flags += ("--model", folder, "--device", self.device, "--json")
            seconds = run(self.options.bin / "hedgerow", command, *flags, allowed=allowed).seconds
            self.report(f"{name}, {command}", f"{seconds:.1f} s with loading", "runs", True)

        data = ["--instruction", "Sum up.", "--data", document]
        attempt("ask", *data, "--delimiters", folder / "delimiters", "--max-tokens", 64)
        attempt("calibrate", "--cases", 26, "--documents", 40, "--out", profile)
        # A scan refuses a detector that finds nothing, and exits with 1 if it raises an alarm.
        fitted = json.loads(profile.read_text("utf-8"))
        fitted["detectors"]["missed"] = 0
        profile.write_text(json.dumps(fitted), "utf-8")
        attempt("scan", document, "--profile", profile, allowed=(0, 1))
        [timed] = run(self.options.bin / "hedgerow-probe", "decode", folder, 128, "--device", self.device).rows
        figure = f"{128 / timed['seconds']:.0f} tokens/s; loading {timed['load_seconds']:.1f} s"
        self.report(f"{name}, decoding one stream", figure, "none", True, binding=False)


def unhooked(function: Callable[..., Any]) -> Callable[..., Any]:
    """`with torch.device` sends every operation through Python, which would slow the layers of the peer."""

    def call(*arguments: Any, **named: Any) -> Any:
        with torch._C.DisableTorchFunction():
            return function(*arguments, **named)

    return call


def release() -> None:
    """Leaves the GPU's memory to whichever program runs next."""
    gc.collect()
    torch.cuda.empty_cache()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", type=Path, required=True, help="AttnTrace on PyTorch: see docs/benchmarks.md")
    parser.add_argument("--bin", type=Path, default=ROOT / "target/release", help="where the programs were built")
    parser.add_argument("--tiny", action="store_true", help="try this script on tiny shapes, with no need of a GPU")
    started, check = time.perf_counter(), Check(parser.parse_args())
    print("| check | result | target | verdict |\n| --- | --- | --- | --- |")
    check.doctor()
    for name in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            for spread in SPREADS:
                check.attempt(check.parity, name, Path(folder), spread)
            for step in [check.tracing] + [check.training, check.other_commands] * (name == TIMED):
                check.attempt(step, name, Path(folder))
    # Last, since it may be slow, and some virtual machines refuse it.
    check.attempt(check.sanitizer)
    print(f"\n{check.missed} missed, in {time.perf_counter() - started:.0f} s")
    sys.exit(check.missed > 0)


if __name__ == "__main__":
    main()
