"""Writes random weights for the config in a folder."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM

from files import write_json


def write_weights(folder: Path, seed: list[int], shards: int) -> None:
    config = AutoConfig.from_pretrained(folder)
    dtype = config.dtype
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)  # type: ignore[no-untyped-call, unused-ignore]
    # NumPy's stream is the same on every processor, which torch's is not.
    rng = np.random.default_rng(seed)
    tensors = {
        name: torch.from_numpy(_draw(rng, name, tuple(tensor.shape))).to(dtype)
        for name, tensor in model.state_dict().items()
        if not (config.tie_word_embeddings and name == "lm_head.weight")
    }
    if shards == 1:
        save_file(tensors, folder / "model.safetensors", {"format": "pt"})
        return
    files = [f"model-{index + 1:05}-of-{shards:05}.safetensors" for index in range(shards)]
    homes = {name: files[index * shards // len(tensors)] for index, name in enumerate(tensors)}
    for file in files:
        save_file({name: t for name, t in tensors.items() if homes[name] == file}, folder / file, {"format": "pt"})
    size = sum(tensor.nbytes for tensor in tensors.values())
    write_json(folder / "model.safetensors.index.json", {"metadata": {"total_size": size}, "weight_map": homes})


def _draw(rng: np.random.Generator, name: str, shape: tuple[int, ...]) -> np.ndarray:
    if name.endswith(("q_norm.weight", "k_norm.weight")):
        return rng.uniform(0.8, 2.2, shape)
    if name.endswith("norm.weight"):
        return rng.uniform(0.5, 1.5, shape)
    if name.endswith("bias"):
        return rng.normal(0, 0.4, shape)
    if name.endswith(("embed_tokens.weight", "lm_head.weight")):
        # Small beside the layers' output, or a tied head would only repeat its input.
        return rng.normal(0, 0.3, shape)
    # Scores with a spread of about 2.5 make attention peaked but not one-hot.
    gain = 1.5 if name.endswith(("q_proj.weight", "k_proj.weight")) else 1.0
    return rng.normal(0, gain / shape[1] ** 0.5, shape)
