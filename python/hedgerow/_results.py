"""Results. Their fields are those of the command line's `--json`, and offsets index Python strings."""

import html
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    import pandas

Json = dict[str, Any]
T = TypeVar("T")


def build(kind: type[T], row: Json) -> T:
    known = {each.name for each in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in row.items() if name in known})


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A stretch of the context, with its part in the response."""

    source: str
    item: int
    start: int
    end: int
    score: float
    culprit: bool
    text: str
    highlights: list[dict[str, int]]
    kind: Literal["injection", "hidden", "source"] | None = None
    message: int | None = None
    page: int | None = None
    hidden: str | None = None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What was found for one sentence of the response. `best` and `culprits` index the trace's segments."""

    start: int
    end: int
    text: str
    status: str
    best: int
    culprits: list[int]
    effect: Json | None


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Hidden text, or an injected instruction."""

    kind: Literal["hidden", "injection"]
    technique: str | None
    severity: Literal["low", "high"]
    order: bool
    allowed: bool
    start: int
    end: int
    text: str
    score: float | None = None
    source: str | None = None
    item: int | None = None
    message: int | None = None
    page: int | None = None
    line: int | None = None


@dataclass(frozen=True, kw_only=True)
class _Reported:
    id: str
    turn: int | None = None
    error: str | None = None
    json: str = field(repr=False, compare=False)
    """The line that the command would print."""
    html: str = field(repr=False, compare=False)
    """A page that stands alone."""

    def _repr_html_(self) -> str:
        # A frame keeps the report's style from the notebook's.
        style = "width: 100%; height: 32rem; border: 0; resize: vertical"
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'


@dataclass(frozen=True, kw_only=True)
class Trace(_Reported):
    """The segments of a context, best first. In a notebook it shows as a heat map."""

    status: Literal["traced", "not_from_context", "inconclusive", "ranked", "error"]
    model: str
    method: str
    question: str = ""
    response: str = ""
    generated: bool = False
    stand_in: bool | None = None
    segments: list[Segment] = field(default_factory=list, repr=False)
    sentences: list[Verdict] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list)
    seconds: float = field(default=0.0, compare=False)

    @property
    def culprits(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.culprit]

    def to_frame(self) -> "pandas.DataFrame":
        return to_frame([self])


@dataclass(frozen=True, kw_only=True)
class Scan(_Reported):
    """What was found in one document. Only the status `clean` means that all of it was read and nothing found."""

    status: Literal["clean", "suspicious", "not_inspected"]
    score: float
    findings: list[Finding]
    model: str | None = None
    pages: int | None = None
    text: str | None = field(default=None, repr=False)
    cleaned: str | list[str] | None = field(default=None, repr=False)

    def to_frame(self) -> "pandas.DataFrame":
        return to_frame([self])


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What the model wrote. `finished` is false if the token limit cut it short."""

    id: str
    response: str = ""
    defended: bool = False
    finished: bool = False
    prompt_tokens: int = 0
    tokens: int = 0
    removed: list[str] = field(default_factory=list)
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Training:
    """Where the delimiters and the plot of their losses were written."""

    delimiters: str
    plot: str
    rows: int
    too_long: int
    validations: list[Json]


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """Where the profile was written, with a first sign of how well each half that was fitted works."""

    profile: str
    heads: int
    layers: int
    culprit_first: float | None
    injections_missed: float | None
    kept_detectors: bool


def read_trace(line: str, page: str) -> Trace:
    row = json.loads(line)
    row["segments"] = [build(Segment, segment) for segment in row.get("segments", [])]
    row["sentences"] = [build(Verdict, verdict) for verdict in row.get("sentences", [])]
    return build(Trace, {**row, "json": line, "html": page})


def read_scan(line: str, page: str) -> Scan:
    row = json.loads(line)
    findings = [build(Finding, finding) for finding in row["findings"]]
    return build(Scan, {**row, "findings": findings, "json": line, "html": page})


def to_frame(results: Iterable[Trace | Scan | Answer]) -> "pandas.DataFrame":
    """A row for each segment, finding or answer. A result that has none still gets a row."""
    import pandas

    rows: list[Json] = []
    for result in results:
        if isinstance(result, Answer):
            rows.append(asdict(result))
            continue
        own = {"id": result.id, "turn": result.turn, "status": result.status, "error": result.error}
        parts = result.segments if isinstance(result, Trace) else result.findings
        rows.extend([{**own, **asdict(part)} for part in parts] or [own])
    return pandas.DataFrame(rows)
