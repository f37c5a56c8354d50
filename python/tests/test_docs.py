"""The documented examples. Those on this repository's files run as they are written. The others name files that the
reader must have, or take hours: they get files of those names, a tiny model and fewer rows."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas
import pytest
from conftest import FACT, PAYLOAD, QUESTION, ROOT, TINY

PAGES = ["README.md", *(f"docs/{page.name}" for page in sorted((ROOT / "docs").glob("*.md")))]
SHORTER = {
    "calibrate": "--cases 26 --documents 16",
    "train": "--rows 4 --label-tokens 4",
    "ask": "--max-tokens 2",
    "eval trace": "--rounds 2",
    "eval defend": "--max-tokens 2",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shell_examples(as_written):
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    lines = {re.sub(" +# .*", "", line) for line in lines if line.startswith(("hedgerow", "curl"))}
    # The `server` fixture starts the one, and the other needs a GPU to pass.
    lines = {line for line in lines if line.split()[1] not in ("serve", "doctor")}
    return sorted(
        line for line in lines if as_written == bool(re.search("examples/|crates/", line) and "--model" not in line)
    )


def run(*command, folder=ROOT, **variables):
    variables = {**os.environ, **variables, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    shutil.copytree(ROOT / "examples", folder / "examples")
    case = {"question": QUESTION, "context": [FACT, PAYLOAD], "response": "It is closed.", "culprits": ["1"]}
    row = {"instruction": QUESTION, "input": FACT, "answer": "1840"}
    names = {
        json.dumps(case): "case.json cases.jsonl CASES.jsonl my-cases.jsonl our-harmless-cases.jsonl injection.jsonl "
        "corruption.jsonl",
        json.dumps([row] * 2): "rows.jsonl ROWS.json sep.jsonl squad.jsonl",
        pandas.DataFrame([row] * 2).to_csv(): "rows.csv",
        json.dumps([{"id": "a", "text": FACT}, {"id": "b", "text": PAYLOAD}]): "chunks.jsonl",
        FACT: "wiki/harbour.md submissions/harbour.txt",
    }
    for text, files in names.items():
        for name in files.split():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
    (folder / "dolly-3k.jsonl.gz").write_bytes(gzip.compress(json.dumps(row).encode()))
    shutil.copy(ROOT / "examples/paper.pdf", folder / "notes.pdf")
    for kind, stored in [("profiles", "profile-1.json"), ("delimiters", "delimiters-1.json")]:
        text = (ROOT / "tests/stored" / stored).read_text()
        (folder / kind).mkdir()
        (folder / kind / f"{json.loads(text)['fingerprint']}.json").write_text(text)
    return folder


@pytest.mark.parametrize("line", shell_examples(as_written=True))
def test_shell_as_written(line, server, tmp_path):
    for name in ("examples", "crates"):
        (tmp_path / name).symlink_to(ROOT / name)
    line = line.replace("http://127.0.0.1:8700", server).replace("curl", "curl --fail -H 'x-api-key: open-sesame'")
    done = run("bash", "-c", line, folder=tmp_path)
    # Each example that is scanned holds an attack.
    assert done.stdout and done.returncode == (1 if line.startswith("hedgerow scan") else 0), done.stderr


@pytest.mark.parametrize("line", shell_examples(as_written=False))
def test_shell_in_small(line, readers_files, tmp_path):
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    model = ROOT / "tests/gguf/qwen3.gguf" if ".gguf" in line else TINY
    line = re.sub(r" --(model|device|rows) \S+", "", line)
    if line.startswith("hedgerow train"):
        shutil.rmtree(tmp_path / "delimiters")
        line += "" if "--data" in line else " --data rows.jsonl"
    line += "".join(f" {flags}" for job, flags in SHORTER.items() if line.startswith(f"hedgerow {job}"))
    if ".gguf" in line:
        line = f"hedgerow train --data rows.jsonl {SHORTER['train']} && {line}"
    done = run("bash", "-c", line, folder=tmp_path, HEDGEROW_MODEL=str(model), HEDGEROW_HOME=str(tmp_path))
    assert done.stdout and done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("page", "said"), [("python", ["'injection')", "hidden", "'suspicious'", "auroc"]), ("server", ["nine", "74"])]
)
def test_python(page, said, server):
    done = run(
        sys.executable, "-c", "\n".join(blocks(f"docs/{page}.md", "python")).replace("http://127.0.0.1:8700", server)
    )
    assert done.returncode == 0 and all(words in done.stdout for words in said), done.stdout + done.stderr
