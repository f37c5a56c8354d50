"""Start-up time, and memory as the context grows."""

import json
import math
import shutil
from pathlib import Path

from harness import DEFAULT, ROOT, SMALL, WORK, cases, hedgerow, publish, short

TINY = {"question": "Where?", "context": ["In Lisbon."], "response": "Lisbon"}


def write_8b_shape() -> Path:
    """A checkpoint shaped like Llama-3.1-8B in bf16. Its weights are a hole in the file, so it takes no disk."""
    folder, small = WORK / "8b", ROOT / "tests/goldens/llama31"
    folder.mkdir(parents=True, exist_ok=True)
    for name in ["tokenizer.json", "tokenizer_config.json"]:
        shutil.copy(small / name, folder)
    layers, hidden, keys, inner, vocabulary = 32, 4096, 1024, 14336, 128256
    config = json.loads((small / "config.json").read_text("utf-8"))
    config |= {"num_hidden_layers": layers, "hidden_size": hidden, "intermediate_size": inner, "vocab_size": vocabulary}
    config |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 131072}
    (folder / "config.json").write_text(json.dumps(config), "utf-8")

    block = {"input_layernorm": [hidden], "post_attention_layernorm": [hidden], "mlp.down_proj": [hidden, inner]}
    block |= {f"self_attn.{name}_proj": [keys if name in "kv" else hidden, hidden] for name in "qkvo"}
    block |= {f"mlp.{name}_proj": [inner, hidden] for name in ["gate", "up"]}
    shapes = {"model.embed_tokens": [vocabulary, hidden], "lm_head": [vocabulary, hidden], "model.norm": [hidden]}
    shapes |= {f"model.layers.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()}
    header, end = {}, 0
    for name, shape in shapes.items():
        start, end = end, end + 2 * math.prod(shape)
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    encoded = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(encoded).to_bytes(8, "little") + encoded)
        file.truncate(file.tell() + end)
    return folder


def main() -> None:
    rows = []
    for model in [SMALL, DEFAULT]:
        runs = [hedgerow("trace", "-", "--model", model, "--no-gains", rows=[TINY]) for _ in range(3)]
        rows.append([short(model), f"{sorted(run.seconds for run in runs)[1]:.2f}", f"{runs[1].peak_gib:.2f}"])
    large = hedgerow("trace", "-", "--model", write_8b_shape(), "--max-tokens", 1, rows=[TINY])
    rows.append(["8B shape, with the output head", f"{large.seconds:.0f}", f"{large.peak_gib:.1f}"])
    publish("start-up", ["model", "whole command, s", "peak memory, GiB"], rows)

    rows = []
    case = cases("long-7k")[0]
    for passages in [8, 16, 32, 64]:
        cut = case | {"context": case["context"][:passages]}
        run = hedgerow("trace", "-", "--model", SMALL, "--method", "daa", rows=[cut])
        rows.append([str(passages), f"{run.rows[0]['seconds']:.1f}", f"{run.peak_gib * 1024:.0f}"])
    publish("memory", ["passages of about 100 tokens", "seconds", "peak memory, MiB"], rows)
