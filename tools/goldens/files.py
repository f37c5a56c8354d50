"""JSON output with the same bytes on every platform."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def write_json(path: Path, value: Json, *, compact: bool = False) -> None:
    if compact:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    else:
        text = json.dumps(value, ensure_ascii=False, indent=2)
    path.write_bytes(f"{text}\n".encode())
