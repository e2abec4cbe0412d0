"""Load, merge, edit, save."""

from profedit.pipeline.editing import edit, merge
from profedit.pipeline.loading import load, places_of_symbols, select
from profedit.pipeline.saving import refuse_warnings, save

__all__ = ["edit", "load", "merge", "places_of_symbols", "refuse_warnings", "save", "select"]
