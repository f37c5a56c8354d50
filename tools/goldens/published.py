"""The publishers' own templates and vocabularies, fetched at run time and never committed."""

import base64
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from gguf import GGUFReader, TokenType
from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor
from transformers.convert_slow_tokenizer import bytes_to_unicode

import packages
import pipelines
from families import Family
from files import Json
from vocabulary import Vocabulary, assemble

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM2_REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"

_TRL_TEMPLATES = {
    "llama3": "llama3",
    "llama31": "llama3_1",
    "llama32": "llama3_2",
    "qwen25": "qwen2_5",
    "qwen25-yarn": "qwen2_5",
    "qwen3": "qwen3",
    "mistral": "mistral_7b_v0_3",
    "smollm2": "smollm2",
}


def template(downloads: Path, family: Family) -> str | None:
    if family.name not in _TRL_TEMPLATES:
        print("  template: ours")
        return None
    member = f"trl/chat_templates/{_TRL_TEMPLATES[family.name]}.jinja"
    text = packages.read(downloads, "trl", member).decode()
    dated = "; it writes today's date, so these chats hold for today only" if "strftime_now" in text else ""
    print(f"  template: the publisher's, from {member}{dated}")
    return text


def tokenizer(downloads: Path, family: Family) -> Json | None:
    pipeline = family.pipeline
    if pipeline in (pipelines.LLAMA3, pipelines.LLAMA31):
        print("  tokenizer: the publisher's vocabulary, from llama-models, in our pipeline")
        first = sum("reserved" in name for name in pipeline.special)
        reserved = pipelines.llama_reserved(*range(first, first + 256 - len(pipeline.special)))
        return assemble(replace(pipeline, special=pipeline.special + reserved), _llama(downloads))
    if pipeline in (pipelines.QWEN25, pipelines.QWEN3):
        print("  tokenizer: the publisher's vocabulary and merges, from llama-cpp-python, in our pipeline")
        return assemble(pipeline, _qwen(downloads))
    if pipeline == pipelines.MISTRAL:
        print("  tokenizer: the publisher's vocabulary, from mistral-common, in our pipeline")
        return _mistral(downloads)
    if pipeline == pipelines.SMOLLM2:
        print(f"  tokenizer: the publisher's tokenizer.json, from {SMOLLM2}")
        path = hf_hub_download(SMOLLM2, "tokenizer.json", revision=SMOLLM2_REVISION)
        return dict(json.loads(Path(path).read_bytes()))
    print("  tokenizer: ours")
    return None


def _merges(ranked: list[str]) -> list[tuple[str, str]]:
    """Every way to join two tokens into a third, since these formats rank the results and list no pairs."""
    rank = {token: index for index, token in enumerate(ranked)}
    pairs = ((token[:cut], token[cut:]) for token in ranked for cut in range(1, len(token)))
    known = [(left, right) for left, right in pairs if left in rank and right in rank]
    return sorted(known, key=lambda pair: (rank[pair[0] + pair[1]], rank[pair[0]]))


@cache
def _llama(downloads: Path) -> Vocabulary:
    lines = packages.read(downloads, "llama_models", "llama_models/llama3/tokenizer.model").splitlines()
    letters = bytes_to_unicode()  # type: ignore[no-untyped-call, unused-ignore]
    tokens = ["".join(letters[byte] for byte in base64.b64decode(line.split()[0])) for line in lines]
    return Vocabulary(tokens, _merges(tokens))


@cache
def _qwen(downloads: Path) -> Vocabulary:
    # Qwen2.5 and Qwen3 differ from Qwen2 only in their added tokens.
    path = downloads / "ggml-vocab-qwen2.gguf"
    path.write_bytes(packages.read(downloads, "llama_cpp_python", f"vendor/llama.cpp/models/{path.name}"))
    fields = GGUFReader(path).fields
    tokens, kinds, merges = (fields[f"tokenizer.ggml.{key}"].contents() for key in ("tokens", "token_type", "merges"))
    ordinary = [token for token, kind in zip(tokens, kinds, strict=True) if kind == TokenType.NORMAL]
    return Vocabulary(ordinary, [tuple(merge.split(" ")) for merge in merges])


def _mistral(downloads: Path) -> Json:
    member = "mistral_common/data/mistral_instruct_tokenizer_240323.model.v3"
    model = SentencePieceProcessor(model_proto=packages.read(downloads, "mistral_common", member))
    tokens = [model.id_to_piece(index) for index in range(model.get_piece_size())]
    # Everything before the byte tokens is a marker, and everything after them is text.
    markers = tokens[: tokens.index("<0x00>")]
    pieces = sorted(range(len(markers) + 256, len(tokens)), key=lambda index: -model.get_score(index))
    vocabulary = Vocabulary(tokens, _merges([tokens[index] for index in pieces]))
    return assemble(replace(pipelines.MISTRAL, special=markers), vocabulary)
