"""Makes tiny checkpoints and records what transformers computes from them."""

import argparse
import shutil
import tempfile
import zlib
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer
from transformers.utils import logging

import published
import vocabulary
from checkpoint import write_metadata
from families import FAMILIES, Family
from files import Json
from published import SMOLLM2, SMOLLM2_REVISION
from reference import encode_chats, run_model, write_goldens
from texts import PASSAGE, QUESTION
from weights import write_weights

HERE = Path(__file__).resolve().parent
GOLDENS = HERE.parents[1] / "tests" / "goldens"
# Far above f32 rounding, so that any correct engine picks the same greedy tokens.
MIN_MARGIN = 0.02


def empty_folder(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def make_family(root: Path, family: Family, tokenizer_json: Json, template: str) -> None:
    folder = empty_folder(root / family.name)
    write_metadata(folder, family, tokenizer_json, template)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    seed = zlib.crc32(family.name.encode())
    ids = tokenizer.encode(PASSAGE)[: 87 + seed % 7]
    for attempt in range(50):
        write_weights(folder, [seed, attempt], family.shards)
        outputs = run_model(folder, ids)
        # A loop of a few tokens would check little, and a trained model never picks a padding row.
        if outputs.margin > MIN_MARGIN and len(set(outputs.greedy)) > 7 and max(outputs.greedy) < len(tokenizer):
            write_goldens(folder, outputs, 12, encode_chats(folder, tokenizer))
            return
    raise RuntimeError(f"no seed gives {family.name} a clear and varied greedy continuation")


def make_trained(root: Path) -> None:
    files = ["config.json", "generation_config.json", "model.safetensors", "tokenizer*.json", "special_tokens_map.json"]
    source = Path(snapshot_download(SMOLLM2, revision=SMOLLM2_REVISION, allow_patterns=files))
    tokenizer: Any = AutoTokenizer.from_pretrained(source)
    messages = [{"role": "user", "content": QUESTION}]
    outputs = run_model(source, tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False))
    if outputs.margin <= MIN_MARGIN:
        raise RuntimeError(f"the question leads {SMOLLM2} to a near tie; reword it")
    write_goldens(empty_folder(root / "smollm2-135m"), outputs, 2, encode_chats(source, tokenizer))


def own_tokenizer(family: Family) -> Json:
    return vocabulary.assemble(family.pipeline, vocabulary.train(family.pipeline))


def own_template(family: Family) -> str:
    return (HERE / "templates" / f"{family.template}.jinja").read_text(encoding="utf-8")


def make_committed() -> None:
    for family in FAMILIES:
        print(family.name)
        make_family(GOLDENS, family, own_tokenizer(family), own_template(family))
    print("smollm2-135m")
    make_trained(GOLDENS)


def make_published(root: Path) -> None:
    with tempfile.TemporaryDirectory() as downloads:
        for family in FAMILIES:
            print(family.name)
            tokenizer = published.tokenizer(Path(downloads), family) or own_tokenizer(family)
            template = published.template(Path(downloads), family) or own_template(family)
            make_family(root, family, tokenizer, template)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--published",
        type=Path,
        metavar="DIR",
        help="use the publishers' templates and vocabularies, and replace the family folders in DIR",
    )
    target = parser.parse_args().published
    if target and target.resolve().is_relative_to(GOLDENS):
        parser.error("the publishers' files must stay out of the committed goldens")
    # The order of a sum, and so its last bits, depends on the number of threads.
    torch.set_num_threads(1)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call, unused-ignore]
    if target:
        make_published(target)
    else:
        make_committed()


if __name__ == "__main__":
    main()
