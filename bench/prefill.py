"""Prefill beside PyTorch and llama.cpp, and as a share of the processor's peak."""

import os
import time

import torch
from transformers import AutoModelForCausalLM

import llama_cpp
from harness import SMALL, probe, publish

# Tokens, and how many runs the best is taken from.
SIZES = {512: 3, 2048: 2, 8192: 1}


def pytorch_seconds(dtype: torch.dtype, tokens: int, repeats: int) -> float:
    model = AutoModelForCausalLM.from_pretrained(SMALL, dtype=dtype)
    times = []
    with torch.inference_mode():
        for count in [64] + [tokens] * repeats:
            started = time.perf_counter()
            model(torch.arange(count)[None], logits_to_keep=1)
            times.append(time.perf_counter() - started)
    return min(times[1:])


def main() -> None:
    threads = len(os.sched_getaffinity(0))
    rates = probe("peak")
    publish("peak", list(rates), [[f"{rate:.0f}" for rate in rates.values()]])
    peak = max(rates["hedgerow"], rates["rten-gemm"])

    fastest = min(llama_cpp.FORMATS, key=lambda name: llama_cpp.prefill_seconds(SMALL, name, 512, 2, threads))
    rows = []
    for tokens, repeats in SIZES.items():
        full, half = (
            min((probe("prefill", SMALL, tokens, *flags) for _ in range(repeats)), key=lambda run: run["seconds"])
            for flags in ([], ["--half"])
        )
        torch_full, torch_half = (pytorch_seconds(dtype, tokens, repeats) for dtype in (torch.float32, torch.bfloat16))
        llama = llama_cpp.prefill_seconds(SMALL, fastest, tokens, repeats, threads)
        seconds = [full["seconds"], torch_full, llama, half["seconds"], torch_half]
        speeds = [f"{tokens / taken:,.0f}" for taken in seconds]
        share = full["prefill_flops"] / full["seconds"] / 1e9 / peak
        ratios = min(torch_full, llama) / full["seconds"], min(torch_half, llama) / half["seconds"]
        rows.append(
            [f"{tokens:,}", *speeds[:3], f"**{ratios[0]:.1f}x**", f"{share:.0%}", *speeds[3:], f"**{ratios[1]:.1f}x**"]
        )
    header = ["tokens", "hedgerow f32", "PyTorch f32", f"llama.cpp {fastest}", "ratio", "share of peak"]
    publish("prefill", [*header, "hedgerow bf16", "PyTorch bf16", "ratio"], rows)
