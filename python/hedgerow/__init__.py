"""Trace, detect and defend against prompt injection, with open-weight models."""

from ._engine import Engine, scan_hidden
from ._evaluate import evaluate
from ._native import DEFAULT_MODEL, VERSION, HedgerowError
from ._results import Answer, Calibration, Finding, Scan, Segment, Trace, Training, Verdict, to_frame

__version__ = VERSION
__all__ = [
    "DEFAULT_MODEL",
    "Answer",
    "Calibration",
    "Engine",
    "Finding",
    "HedgerowError",
    "Scan",
    "Segment",
    "Trace",
    "Training",
    "Verdict",
    "evaluate",
    "scan_hidden",
    "to_frame",
]
