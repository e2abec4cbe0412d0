"""Undo the renaming of ProGuard and R8."""
