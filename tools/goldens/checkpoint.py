"""Writes a checkpoint's configs and tokenizer files."""

from pathlib import Path

from families import Family
from files import Json, write_json


def write_metadata(folder: Path, family: Family, tokenizer: Json, template: str) -> None:
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    bos = family.pipeline.config.get("bos_token")

    def token_ids(ends: str | list[str]) -> Json:
        eos = ids[ends] if isinstance(ends, str) else [ids[name] for name in ends]
        return {"bos_token_id": ids[bos] if bos else None, "eos_token_id": eos}

    rows = len(ids) + family.padding_rows
    write_json(folder / "config.json", {**family.config, "vocab_size": rows, **token_ids(family.config_eos)})
    if family.generation_eos:
        write_json(folder / "generation_config.json", token_ids(family.generation_eos))

    write_json(folder / "tokenizer.json", tokenizer, compact=True)
    settings = {
        **family.pipeline.config,
        "clean_up_tokenization_spaces": False,
        "added_tokens_decoder": {str(t["id"]): {key: t[key] for key in t if key != "id"} for t in added},
    }
    if family.template_file:
        (folder / "chat_template.jinja").write_bytes(template.encode())
    else:
        settings["chat_template"] = template
    write_json(folder / "tokenizer_config.json", settings, compact=True)
