"""What a pipeline's edits come to, whether flags or a recipe name them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from profedit.edits.declaration import DECLARED
from profedit.io.user_files import read_toml

Step = tuple[str, list[str]]


def with_recipes_opened(edits: list[Step]) -> Iterator[Step]:
    """Each recipe is followed by its edits. Making the edits has already checked it."""
    for name, values in edits:
        yield name, values
        for entry in read_toml(values[0])["edits"] if name == "recipe" else ():
            for key, value in entry.items():
                if value is not False:
                    given = [] if value is True else value if isinstance(value, list) else [value]
                    yield key, list(map(str, given))


def named_paths(edits: list[Step]) -> Iterator[str]:
    """Other values may look like folders too, as in `--rename-functions :: /`."""
    for name, values in with_recipes_opened(edits):
        if re.search("FILE|PATH|DIR", " ".join(DECLARED[name].values)):
            yield from values
