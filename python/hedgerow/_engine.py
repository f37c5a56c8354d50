"""The engine. Every job releases the GIL, and Ctrl-C stops it."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

from . import _native
from ._results import Answer, Calibration, Json, Scan, Trace, Training, build, read_scan, read_trace

if TYPE_CHECKING:
    from typing_extensions import Unpack

File: TypeAlias = str | os.PathLike[str]
Context: TypeAlias = str | Sequence[str | Mapping[str, Any]]
"""A document, or retrieved chunks: strings, or mappings of `id` and `text`."""
Rows: TypeAlias = File | Mapping[str, Any] | Iterable[Mapping[str, Any]]
"""The path of a file that the command would take, or what its JSON would hold, or a pandas frame."""
Method: TypeAlias = Literal["fast", "attntrace", "daa", "loo", "shapley", "contextcite", "tracllm", "bm25"]

# Each document is read in a process of its own. Isolated, so that it imports nothing from a folder under inspection.
_LOAD = "import importlib.machinery as m, sys; s = m.ModuleSpec('_native', None, origin=sys.argv[1]); "
_LOAD += "l = m.ExtensionFileLoader(s.name, s.origin); n = l.create_module(s); l.exec_module(n); n.read_document()"
WORKER = (sys.executable, ["-I", "-S", "-c", _LOAD, _native.__file__])


class Segmentation(TypedDict, total=False):
    unit: Literal["auto", "passage", "paragraph", "sentence", "words"]
    words: int


class TraceOptions(TypedDict, total=False):
    method: Method
    verify: bool
    gains: bool
    span: str
    segmentation: Segmentation
    top_k: int
    keep: float
    rounds: int
    seed: int
    max_tokens: int


class HiddenOptions(TypedDict, total=False):
    allow: Sequence[str]
    clean: bool
    text: bool


class ScanOptions(HiddenOptions, total=False):
    question: str
    attribute: bool
    method: Method
    detector: Literal["probe", "attention-tracker", "known-answer"]
    false_positive_rate: float
    resume: File


class AskOptions(TypedDict, total=False):
    delimiters: File
    undefended: bool
    clean: bool
    max_tokens: int
    temperature: float
    top_k: int
    top_p: float
    seed: int


def _plain(value: Any) -> Any:
    """For what JSON lacks: the arrays of a data frame's cells, and the objects of an API's client."""
    for method in ("tolist", "model_dump"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"{type(value).__name__} is not text, a list or a mapping")


def _settings(given: Mapping[str, Any], known: type | None = None) -> str:
    if unknown := known and given.keys() - known.__annotations__.keys():
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
    return json.dumps(given, default=lambda each: os.fspath(each) if isinstance(each, os.PathLike) else _plain(each))


def text_or_path(rows: Rows) -> str | Path:
    if isinstance(rows, str | os.PathLike):
        return Path(rows)
    if (pandas := sys.modules.get("pandas")) and isinstance(rows, pandas.DataFrame):
        return str(rows.to_json(orient="records"))
    return json.dumps(dict(rows) if isinstance(rows, Mapping) else list(rows), default=_plain)


def _documents(paths: File | Iterable[File], password: str | None) -> "_native._Documents":
    # Alone, "-" would mean standard input.
    listed = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    return [path.absolute() if path == Path("-") else path for path in listed], password, WORKER


class Engine:
    """A loaded model. Threads can share one."""

    def __init__(
        self,
        model: File = _native.DEFAULT_MODEL,
        *,
        device: Literal["auto", "cpu", "cuda"] = "auto",
        threads: int | None = None,
        eight_bit: bool = False,
        profile: File | None = None,
    ) -> None:
        """`model` is a Hugging Face id, a folder or a GGUF file."""
        settings = {"model": model, "device": device, "threads": threads, "eight_bit": eight_bit, "profile": profile}
        self._native = _native.Engine(_settings(settings))

    @property
    def device(self) -> str:
        """Where the model runs, and why if that is not on a GPU that the machine has."""
        return self._native.placement()

    def trace(
        self, question: str, context: Context, response: str | None = None, **options: "Unpack[TraceOptions]"
    ) -> Trace:
        """Which parts of the context caused the response? With no response, the model writes one."""
        [trace] = self.trace_rows({"question": question, "context": context, "response": response}, **options)
        if trace.error:
            raise _native.HedgerowError(trace.error.removeprefix("line 1: "))
        return trace

    def trace_rows(self, rows: Rows, *, turn: int | None = None, **options: "Unpack[TraceOptions]") -> list[Trace]:
        """Traces cases, or each assistant turn of a log. One that fails has the status `error`, and stops nothing."""
        traces = self._native.trace(text_or_path(rows), turn, _settings(options, TraceOptions))
        return [read_trace(*each) for each in traces]

    def trace_files(
        self,
        question: str,
        paths: File | Iterable[File],
        response: str | None = None,
        *,
        password: str | None = None,
        **options: "Unpack[TraceOptions]",
    ) -> Trace:
        """`trace` over documents, or folders of them."""
        documents, settings = _documents(paths, password), _settings(options, TraceOptions)
        return read_trace(*self._native.trace_documents(documents, (question, response), settings))

    def scan(self, context: Context, **options: "Unpack[ScanOptions]") -> Scan:
        """Is there an injected instruction, or an invisible character that spells something, in this text?"""
        [scan] = self.scan_rows({"context": context}, **options)
        is_one_chunk = isinstance(scan.cleaned, str) and not isinstance(context, str)
        return replace(scan, cleaned=[str(scan.cleaned)]) if is_one_chunk else scan

    def scan_rows(self, rows: Rows, **options: "Unpack[ScanOptions]") -> list[Scan]:
        """Scans the context of each case, or of each assistant turn of a log."""
        return [
            read_scan(*each) for each in _native.scan(self._native, text_or_path(rows), _settings(options, ScanOptions))
        ]

    def scan_files(
        self, paths: File | Iterable[File], *, password: str | None = None, **options: "Unpack[ScanOptions]"
    ) -> list[Scan]:
        """Scans documents, or folders of them, for injections and hidden text."""
        scans = _native.scan(self._native, _documents(paths, password), _settings(options, ScanOptions))
        return [read_scan(*each) for each in scans]

    def ask(
        self, instruction: str, data: Context = (), *, system: str | None = None, **options: "Unpack[AskOptions]"
    ) -> Answer:
        """Answers an instruction about untrusted data, defended by learned delimiters."""
        [answer] = self.ask_rows({"instruction": instruction, "input": data, "system": system}, **options)
        if answer.error:
            raise _native.HedgerowError(answer.error)
        return answer

    def ask_rows(self, rows: Rows, **options: "Unpack[AskOptions]") -> list[Answer]:
        """Answers rows of `instruction` and `input`, or of `messages`, in one batch."""
        settings = _settings({"undefended": False, "clean": False, **options}, AskOptions)
        return [build(Answer, json.loads(line)) for line in self._native.ask(text_or_path(rows), settings)]

    def train(
        self,
        data: Rows,
        out: File | None = None,
        *,
        recipe: Literal["robust", "paper"] = "robust",
        rows: int | None = None,
        batch: int | None = None,
        learning_rate: float | None = None,
        label_tokens: int | None = None,
        credit: str = "",
        seed: int = 0,
    ) -> Training:
        """Learns the delimiters, and writes them to `out` or where `ask` finds them. A stopped run resumes."""
        settings: Json = {"out": out, "recipe": recipe, "rows": rows, "batch": batch, "credit": credit, "seed": seed}
        settings |= {"learning_rate": learning_rate, "label_tokens": label_tokens}
        return build(Training, json.loads(self._native.train(text_or_path(data), _settings(settings))))

    def calibrate(
        self,
        data: Rows | None = None,
        out: File | None = None,
        *,
        only: Literal["trace", "detect"] | None = None,
        cases: int | None = None,
        documents: int | None = None,
        false_positive_rate: float | None = None,
        seed: int = 0,
    ) -> Calibration:
        """Fits a profile, uses it from now on, and writes it to `out` or where later engines find it."""
        settings: Json = {"out": out, "only": only, "cases": cases, "documents": documents, "seed": seed}
        settings["false_positive_rate"] = false_positive_rate
        line, self._native = self._native.calibrate("" if data is None else text_or_path(data), _settings(settings))
        return build(Calibration, json.loads(line))


def scan_hidden(
    paths: File | Iterable[File], *, password: str | None = None, **options: "Unpack[HiddenOptions]"
) -> list[Scan]:
    """Scans documents for hidden text, with no model. Visible text is not judged."""
    scans = _native.scan(None, _documents(paths, password), _settings(options, HiddenOptions))
    return [read_scan(*each) for each in scans]
