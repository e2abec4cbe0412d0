"""The perf.data container, as Linux perf and simpleperf write it."""

import re
from pathlib import Path


def parts_beside(main: Path) -> list[Path]:
    """The files with the samples, in a folder that `perf record --threads` wrote."""
    named = (p for p in main.parent.glob("data.*") if re.fullmatch(r"data\.[0-9]+", p.name))
    return sorted(named, key=lambda path: int(path.suffix[1:]))


def main_file_in(folder: Path) -> Path | None:
    """None for any other folder, such as one of whole recordings with like names."""

    def is_recording(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(8) == b"PERFILE2"

    main, first = folder / "data", folder / "data.0"
    if main.is_file() and is_recording(main):
        has_parts = first.is_file() and not is_recording(first)
        return main if has_parts or (folder / "kcore_dir").is_dir() else None
    return None
