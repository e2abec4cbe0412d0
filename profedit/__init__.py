"""Load, symbolicate, edit and convert performance profiles.

The names in `__all__`, and the functions of `profedit.edits`, are the public API.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from profedit import edits
    from profedit.analysis.comparison.results import Comparison
    from profedit.analysis.summary import Summary, summarize
    from profedit.errors import (
        GateError,
        InputError,
        NetworkError,
        OutputError,
        ProfeditError,
        UsageError,
    )
    from profedit.model import Profile
    from profedit.notes import Note, Notes
    from profedit.pipeline import edit, load, merge, save
    from profedit.pipeline.comparing import diff

__all__ = [
    "Comparison",
    "GateError",
    "InputError",
    "NetworkError",
    "Note",
    "Notes",
    "OutputError",
    "ProfeditError",
    "Profile",
    "Summary",
    "UsageError",
    "diff",
    "edit",
    "edits",
    "load",
    "merge",
    "save",
    "summarize",
]
_HOMES = (
    "errors",
    "notes",
    "pipeline",
    "analysis.summary",
    "model",
    "pipeline.comparing",
)


def __getattr__(name: str) -> object:
    """Import on first use: NumPy alone would double the time that `--help` takes."""
    if name == "edits":
        return import_module("profedit.edits")
    for module in _HOMES if name in __all__ else ():
        if name in (found := vars(import_module(f"profedit.{module}"))):
            return found[name]
    raise AttributeError(f"module 'profedit' has no attribute {name!r}")
