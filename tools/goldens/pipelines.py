"""Each family's tokenizer.json apart from its vocabulary, and its tokenizer_config.json."""

from dataclasses import dataclass, replace

from files import Json


@dataclass(frozen=True)
class Pipeline:
    pre_tokenizer: Json
    decoder: Json
    config: Json
    special: list[str]
    # Added tokens with `special: false`. They are numbered after the special ones.
    plain: tuple[str, ...] = ()
    # Whether the added tokens open the vocabulary rather than follow it.
    added_first: bool = False
    normalizer: Json | None = None
    post_processor: Json | None = None
    adds_bos: bool = False
    ignore_merges: bool = False
    byte_fallback: bool = False


def _byte_level(*, regex: bool, prefix_space: bool = False) -> Json:
    return {"type": "ByteLevel", "add_prefix_space": prefix_space, "trim_offsets": False, "use_regex": regex}


def _sequence(*steps: Json) -> Json:
    return {"type": "Sequence", "pretokenizers": list(steps)}


def _word_split(digits: str) -> Json:
    pattern = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    return _sequence(split, _byte_level(regex=False))


def _bars(names: str) -> list[str]:
    return [f"<|{name}|>" for name in names.split()]


def llama_reserved(*numbers: int) -> list[str]:
    return [f"<|reserved_special_token_{number}|>" for number in numbers]


_DIGITS = {"type": "Digits", "individual_digits": True}
_BYTE_DECODER = _byte_level(regex=True, prefix_space=True)

LLAMA3 = Pipeline(
    pre_tokenizer=_word_split(r"\p{N}{1,3}"),
    decoder=_BYTE_DECODER,
    post_processor=_byte_level(regex=True, prefix_space=True),
    adds_bos=True,
    ignore_merges=True,
    special=[
        *_bars("begin_of_text end_of_text"),
        *llama_reserved(0, 1, 2, 3),
        *_bars("start_header_id end_header_id"),
        *llama_reserved(4),
        "<|eot_id|>",
    ],
    config={"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"},
)

LLAMA31 = replace(
    LLAMA3,
    special=[
        *_bars("begin_of_text end_of_text"),
        *llama_reserved(0, 1),
        "<|finetune_right_pad_id|>",
        *llama_reserved(2),
        *_bars("start_header_id end_header_id eom_id eot_id python_tag"),
    ],
)

FALCON3 = Pipeline(
    pre_tokenizer=_sequence({"type": "Punctuation", "behavior": "Contiguous"}, _byte_level(regex=True), _DIGITS),
    decoder=_BYTE_DECODER,
    # The role markers are ordinary text in this family.
    special=[">>TITLE<<", ">>ABSTRACT<<", ">>QUESTION<<", ">>ANSWER<<", *_bars("startoftext endoftext pad")],
    added_first=True,
    config={"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|endoftext|>", "pad_token": "<|pad|>"},
)

QWEN25 = Pipeline(
    normalizer={"type": "NFC"},
    pre_tokenizer=_word_split(r"\p{N}"),
    decoder=_byte_level(regex=False),
    post_processor=_byte_level(regex=False),
    special=_bars(
        "endoftext im_start im_end object_ref_start object_ref_end box_start box_end quad_start quad_end "
        "vision_start vision_end vision_pad image_pad video_pad"
    ),
    plain=("<tool_call>", "</tool_call>", *_bars("fim_prefix fim_middle fim_suffix fim_pad repo_name file_sep")),
    config={
        "tokenizer_class": "Qwen2Tokenizer",
        "add_bos_token": False,
        "add_prefix_space": False,
        "bos_token": None,
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "unk_token": None,
    },
)

QWEN3 = replace(QWEN25, plain=(*QWEN25.plain, "<tool_response>", "</tool_response>", "<think>", "</think>"))

MISTRAL = Pipeline(
    pre_tokenizer={"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False},
    decoder={
        "type": "Sequence",
        "decoders": [
            {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            {"type": "Strip", "content": " ", "start": 1, "stop": 0},
        ],
    },
    adds_bos=True,
    byte_fallback=True,
    special=[
        *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[TOOL_CALLS]"),
        *("[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]", "[TOOL_RESULTS]", "[/TOOL_RESULTS]"),
    ],
    added_first=True,
    config={
        "tokenizer_class": "LlamaTokenizer",
        "add_bos_token": True,
        "add_eos_token": False,
        "add_prefix_space": True,
        "legacy": False,
        "bos_token": "<s>",
        "eos_token": "</s>",
        "pad_token": None,
        "unk_token": "<unk>",
    },
)

SMOLLM2 = Pipeline(
    pre_tokenizer=_sequence(_DIGITS, _byte_level(regex=True)),
    decoder=_BYTE_DECODER,
    special=[*_bars("endoftext im_start im_end"), "<repo_name>", "<file_sep>"],
    added_first=True,
    config={
        "tokenizer_class": "GPT2Tokenizer",
        "add_prefix_space": False,
        "bos_token": "<|im_start|>",
        "eos_token": "<|im_end|>",
        "pad_token": "<|im_end|>",
        "unk_token": "<|endoftext|>",
    },
)
