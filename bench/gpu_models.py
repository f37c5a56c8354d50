"""Random checkpoints in the shapes of the papers' models, and what PyTorch computes from them."""

import json
from pathlib import Path
from typing import Any

import tokenizers
import torch
from torch.nn.functional import cross_entropy
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from harness import ROOT, Json
from ltbd_torch import MARKS

TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SIZES = ["num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads"]
LLAMA_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5e5,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8192,
}
SHAPES: dict[str, Json] = {
    "Llama-3.1-8B": {
        **dict(zip(SIZES, [32, 4096, 14336, 32, 8], strict=True)),
        "model_type": "llama",
        "vocab_size": 128256,
        "max_position_embeddings": 131072,
        "rms_norm_eps": 1e-5,
        "rope_parameters": LLAMA_ROPE,
    },
    "Qwen2.5-7B": {
        **dict(zip(SIZES, [28, 3584, 18944, 28, 4], strict=True)),
        "model_type": "qwen2",
        "vocab_size": 152064,
        "max_position_embeddings": 32768,
        "rms_norm_eps": 1e-6,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
    },
}
VOCABULARY = 4096
# As in the real shapes, most ids that the model writes are unknown to the tokenizer.
TINY = {**dict(zip(SIZES, [2, 64, 96, 4, 2], strict=True)), "vocab_size": 4 * VOCABULARY}


def training_rows() -> list[Json]:
    lines = (ROOT / "crates/hedgerow/data/training/rows.jsonl").read_text("utf-8").splitlines()
    return [row for row in map(json.loads, lines) if row["input"]]


def make_tokenizer() -> Any:
    """Learned from the text that is then timed, so that a word is between one and two tokens."""
    bytes_first = tokenizers.pre_tokenizers.ByteLevel
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = bytes_first(add_prefix_space=False), tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<|im_start|>", "<|im_end|>", *MARKS.values()],
        initial_alphabet=bytes_first.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator((f"{row['instruction']} {row['input']}" for row in training_rows()), trainer)
    end = "<|im_end|>"
    wrap: Any = PreTrainedTokenizerFast
    return wrap(tokenizer_object=tokenizer, eos_token=end, pad_token=end, chat_template=TEMPLATE)


def write_checkpoint(folder: Path, shape: Json, tokenizer: Any, device: str) -> Any:
    """Returns the model, in bf16."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(**shape, bos_token_id=None, eos_token_id=tokenizer.eos_token_id)
    maker: Any = AutoModelForCausalLM
    with torch.device(device):
        model = maker.from_config(config, dtype=torch.bfloat16, attn_implementation="eager")
    for name, parameter in model.requires_grad_(False).named_parameters():
        # They start as zeros and ones, which would hide a backend that ignored them.
        if name.endswith(("bias", "norm.weight")):
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval()


def measure(model: Any, case: Json) -> dict[str, torch.Tensor]:
    """The same numbers as `hedgerow-probe parity`."""
    device, rows = model.device, len(case["targets"])
    learned = torch.tensor(case["learned"], device=device).view(len(case["places"]), -1).requires_grad_()
    embeddings = model.get_input_embeddings()(torch.tensor(case["ids"], device=device))
    embeddings[case["places"]] = learned.to(embeddings.dtype)
    output = model(inputs_embeds=embeddings[None], output_attentions=True, logits_to_keep=rows, use_cache=False)
    logits = output.logits[0].float()
    loss = cross_entropy(logits, torch.tensor(case["targets"], device=device), reduction="sum")
    attention = torch.cat([weights[0, :, -rows:].float().mean(1) for weights in output.attentions])
    results = {"logits": logits, "attention": attention, "gradient": torch.autograd.grad(loss, learned)[0]}
    return {name: tensor.detach().cpu().flatten() for name, tensor in results.items()}
