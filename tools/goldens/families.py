"""The checkpoints to make. Each one takes a different share of the config features."""

from dataclasses import dataclass

import pipelines
from files import Json
from pipelines import Pipeline


@dataclass(frozen=True)
class Family:
    name: str
    pipeline: Pipeline
    template: str
    # Written as it stands, since saving through transformers would respell the legacy keys.
    config: Json
    # End tokens by name: a string becomes a number and a list becomes a list.
    config_eos: str | list[str]
    generation_eos: str | list[str] | None = None
    template_file: bool = False
    padding_rows: int = 0
    shards: int = 1


def _config(architecture: str, *, hidden: int, mlp: int, layers: int, heads: int, **rest: object) -> Json:
    return {
        "architectures": [f"{architecture}ForCausalLM"],
        "model_type": architecture.lower(),
        "hidden_act": "silu",
        "hidden_size": hidden,
        "intermediate_size": mlp,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "max_position_embeddings": 4096,
        **rest,
    }


_LLAMA_ENDS = ["<|end_of_text|>", "<|eom_id|>", "<|eot_id|>"]
_QWEN_ENDS = ["<|im_end|>", "<|endoftext|>"]
_LLAMA_ROPE = {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}

# Several epsilons are far above the usual ones, so that an engine that ignores the setting fails.
FAMILIES = [
    Family(
        "llama3",
        pipelines.LLAMA3,
        "llama3",
        _config(
            "Llama",
            hidden=48,
            mlp=64,
            layers=2,
            heads=6,
            num_key_value_heads=2,
            attention_bias=True,
            mlp_bias=True,
            rms_norm_eps=1e-5,
            rope_theta=500000.0,
            rope_scaling=None,
            tie_word_embeddings=False,
            torch_dtype="bfloat16",
        ),
        config_eos="<|end_of_text|>",
        generation_eos=["<|end_of_text|>", "<|eot_id|>"],
    ),
    Family(
        "llama31",
        pipelines.LLAMA31,
        "llama31",
        _config(
            "Llama",
            hidden=48,
            mlp=56,
            layers=2,
            heads=3,
            num_key_value_heads=1,
            rms_norm_eps=2e-3,
            rope_theta=500000.0,
            # These sizes put at least one frequency in each of the three bands.
            rope_scaling={**_LLAMA_ROPE, "factor": 8.0, "original_max_position_embeddings": 64},
            tie_word_embeddings=False,
            torch_dtype="bfloat16",
        ),
        config_eos=_LLAMA_ENDS,
        generation_eos=_LLAMA_ENDS,
        shards=3,
    ),
    Family(
        "llama32",
        pipelines.LLAMA31,
        "llama31",
        _config(
            "Llama",
            hidden=40,
            mlp=70,
            layers=3,
            heads=2,
            num_key_value_heads=1,
            head_dim=20,
            rms_norm_eps=1e-5,
            rope_parameters={
                **_LLAMA_ROPE,
                "rope_theta": 20000.0,
                "factor": 32.0,
                "original_max_position_embeddings": 128,
            },
            tie_word_embeddings=True,
            dtype="bfloat16",
        ),
        config_eos=_LLAMA_ENDS,
        template_file=True,
    ),
    Family(
        "falcon3",
        pipelines.FALCON3,
        "falcon3",
        _config(
            "Llama",
            hidden=48,
            mlp=50,
            layers=2,
            heads=4,
            num_key_value_heads=2,
            head_dim=12,
            rms_norm_eps=1e-6,
            rope_theta=1000042,
            rope_scaling={"type": "linear", "factor": 2.5},
            tie_word_embeddings=False,
            torch_dtype="float16",
        ),
        config_eos="<|endoftext|>",
        generation_eos="<|endoftext|>",
    ),
    Family(
        "qwen25",
        pipelines.QWEN25,
        "qwen25",
        _config(
            "Qwen2",
            hidden=56,
            mlp=60,
            layers=2,
            heads=7,
            num_key_value_heads=1,
            rms_norm_eps=1e-6,
            rope_theta=1000000.0,
            sliding_window=16,
            use_sliding_window=False,
            max_window_layers=1,
            tie_word_embeddings=True,
            torch_dtype="bfloat16",
        ),
        config_eos="<|im_end|>",
        generation_eos=_QWEN_ENDS,
        padding_rows=21,
    ),
    Family(
        "qwen25-yarn",
        pipelines.QWEN25,
        "qwen25",
        _config(
            "Qwen2",
            hidden=48,
            mlp=40,
            layers=3,
            heads=2,
            num_key_value_heads=1,
            rms_norm_eps=3e-3,
            rope_theta=10000.0,
            # The ramp runs from frequency 1 to 6 of 12, so neither end is clamped.
            rope_scaling={"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512},
            sliding_window=20,
            use_sliding_window=True,
            max_window_layers=1,
            tie_word_embeddings=False,
            torch_dtype="bfloat16",
        ),
        config_eos="<|im_end|>",
        generation_eos=_QWEN_ENDS,
        padding_rows=6,
    ),
    Family(
        "qwen3",
        pipelines.QWEN3,
        "qwen3",
        _config(
            "Qwen3",
            hidden=36,
            mlp=52,
            layers=2,
            heads=4,
            num_key_value_heads=2,
            head_dim=32,
            attention_bias=False,
            rms_norm_eps=1e-2,
            rope_parameters={"rope_type": "default", "rope_theta": 1000000.0},
            sliding_window=28,
            use_sliding_window=True,
            # The opposite of what max_window_layers implies, to show which of the two wins.
            layer_types=["sliding_attention", "full_attention"],
            max_window_layers=1,
            tie_word_embeddings=True,
            dtype="bfloat16",
        ),
        config_eos="<|im_end|>",
        generation_eos=_QWEN_ENDS,
        template_file=True,
        padding_rows=13,
    ),
    Family(
        "mistral",
        pipelines.MISTRAL,
        "mistral",
        _config(
            "Mistral",
            hidden=40,
            mlp=72,
            layers=2,
            heads=4,
            num_key_value_heads=2,
            rms_norm_eps=1e-5,
            rope_theta=1000000.0,
            sliding_window=24,
            tie_word_embeddings=False,
            torch_dtype="float16",
        ),
        config_eos="</s>",
        generation_eos="</s>",
    ),
    Family(
        "smollm2",
        pipelines.SMOLLM2,
        "smollm2",
        _config(
            "Llama",
            hidden=42,
            mlp=45,
            layers=2,
            heads=3,
            num_key_value_heads=3,
            rms_norm_eps=1e-5,
            rope_theta=100000,
            rope_scaling=None,
            rope_interleaved=False,
            tie_word_embeddings=True,
            torch_dtype="float32",
        ),
        config_eos="<|im_end|>",
        generation_eos="<|im_end|>",
    ),
]
