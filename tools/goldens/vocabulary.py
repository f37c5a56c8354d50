"""Trains tiny vocabularies, and puts a vocabulary and a pipeline together as a tokenizer.json."""

import json
from dataclasses import dataclass

from tokenizers import Tokenizer, pre_tokenizers, trainers

from files import Json
from pipelines import Pipeline
from texts import CORPUS, UNMERGED_WORD


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    merges: list[tuple[str, str]]


def train(pipeline: Pipeline) -> Vocabulary:
    tokenizer = Tokenizer.from_str(json.dumps(_skeleton(pipeline, Vocabulary([], []))))
    if pipeline.byte_fallback:
        # As in SentencePiece, pieces are learnt within words though encoding does not split them.
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=True)
        # Line breaks are kept out, so that they go through the byte tokens.
        corpus = [line for text in CORPUS for line in text.splitlines()]
        alphabet, size = [], 150
        before, after = [f"<0x{byte:02X}>" for byte in range(256)], []
    else:
        # Merges across the family's splits make a pre-tokenizer that misses a split give other ids.
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        corpus = CORPUS
        alphabet, size = pre_tokenizers.ByteLevel.alphabet(), 385
        before, after = [], [UNMERGED_WORD]
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, max_token_length=5, show_progress=False)
    tokenizer.train_from_iterator(corpus, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    learnt = sorted(model["vocab"], key=model["vocab"].get)
    opening = pipeline.special if pipeline.added_first else []
    return Vocabulary([*opening, *before, *learnt, *after], [(left, right) for left, right in model["merges"]])


def assemble(pipeline: Pipeline, vocabulary: Vocabulary) -> Json:
    document = _skeleton(pipeline, vocabulary)
    ids = dict(document["model"]["vocab"])
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    for name in [*pipeline.special, *pipeline.plain]:
        entry = {"id": ids.setdefault(name, len(ids)), "content": name, **flags, "special": name in pipeline.special}
        document["added_tokens"].append(entry)
    if pipeline.adds_bos:
        bos = pipeline.config["bos_token"]
        processor = _bos_processor(bos, ids[bos])
        if pipeline.post_processor:
            processor = {"type": "Sequence", "processors": [pipeline.post_processor, processor]}
        document["post_processor"] = processor
    return document


def _bos_processor(bos: str, bos_id: int) -> Json:
    def part(name: str, type_id: int) -> list[Json]:
        return [{"SpecialToken": {"id": bos, "type_id": type_id}}, {"Sequence": {"id": name, "type_id": type_id}}]

    return {
        "type": "TemplateProcessing",
        "single": part("A", 0),
        "pair": part("A", 0) + part("B", 1),
        "special_tokens": {bos: {"id": bos, "ids": [bos_id], "tokens": [bos]}},
    }


def _skeleton(pipeline: Pipeline, vocabulary: Vocabulary) -> Json:
    # Both spellings of a merge are in use: one string with a space, and a pair.
    merges = vocabulary.merges if pipeline.ignore_merges else [" ".join(pair) for pair in vocabulary.merges]
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": pipeline.normalizer,
        "pre_tokenizer": pipeline.pre_tokenizer,
        "post_processor": pipeline.post_processor,
        "decoder": pipeline.decoder,
        "model": {
            "type": "BPE",
            "dropout": None,
            "unk_token": "<unk>" if pipeline.byte_fallback else None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": pipeline.byte_fallback,
            "byte_fallback": pipeline.byte_fallback,
            "ignore_merges": pipeline.ignore_merges,
            "vocab": {token: index for index, token in enumerate(vocabulary.tokens)},
            "merges": merges,
        },
    }
