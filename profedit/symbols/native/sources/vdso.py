"""The code that the kernel maps into every process. It is in no file, but we have it too."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from profedit.symbols.native.cache import Cache

NAME = "[vdso]"


def own_vdso(cache: Cache) -> Path | None:
    try:
        maps = Path("/proc/self/maps").read_bytes()
        if not (found := re.search(rb"(?m)^(\w+)-(\w+) .* \[vdso\]$", maps)):
            return None
        start, end = int(found[1], 16), int(found[2], 16)
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            memory.seek(start)
            image = memory.read(end - start)
    except OSError:  # not Linux, or a sandbox
        return None
    return cache.get(f"vdso {hashlib.sha256(image).hexdigest()}", lambda f: bool(f.write(image)))
