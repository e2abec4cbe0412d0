"""Undo the renaming of JavaScript bundlers and minifiers."""
