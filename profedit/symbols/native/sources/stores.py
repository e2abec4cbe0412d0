"""Servers that hand out whole files by id: debuginfod and Breakpad stores."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from profedit.errors import NetworkError
from profedit.model import Library
from profedit.notes import Notes
from profedit.symbols.native.cache import Cache
from profedit.symbols.native.files import id_spellings
from profedit.symbols.native.sources.places import Place, breakpad_path
from profedit.symbols.native.sources.server import Http, without_secrets


class Store(NamedTuple):
    kind: str
    """`debuginfod` or `breakpad`."""
    url: str
    is_optional: bool = False
    """The environment named it, so its failure does not end the run."""


class Stores:
    def __init__(self, stores: list[Store], web: Http, cache: Cache, notes: Notes) -> None:
        self._stores, self._web, self._cache, self._notes = list(stores), web, cache, notes
        self.asked: list[str] = []

    def by_build_id(self, build_id: bytes, part: str) -> Iterator[Place]:
        """`part` is `debuginfo` or `executable`."""
        for spelling in id_spellings(build_id):
            yield from self._fetch("debuginfod", f"buildid/{spelling}/{part}")

    def breakpad_file(self, library: Library) -> Iterator[Place]:
        if path := breakpad_path(library):
            yield from self._fetch("breakpad", quote(path, errors="replace"))

    def _fetch(self, kind: str, tail: str) -> Iterator[Place]:
        for store in [store for store in self._stores if store.kind == kind]:
            parts = urlsplit(store.url)
            url = parts._replace(path=f"{parts.path.rstrip('/')}/{tail}").geturl()
            self.asked.append(label := without_secrets(url))
            try:
                path = self._cache.get(f"download {label}", partial(self._web.download, url))
            except NetworkError as error:
                if not store.is_optional:
                    raise
                self._stores.remove(store)
                self._notes.warn("store-down", f"{error}; it is named by DEBUGINFOD_URLS")
                continue
            if path:
                yield Place(path, True, label)
