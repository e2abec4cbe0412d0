"""Turn the samples' addresses into places: a file, and an address within it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Generic, Protocol, TypeVar

import numpy as np

from profedit.formats.perf_data.callers import Callers
from profedit.formats.perf_data.jit_code import JitCode
from profedit.formats.perf_data.mappings import AddressSpace, Mapping
from profedit.formats.perf_data.samples import Columns, read_chains
from profedit.model.columns import Addresses, Ints
from profedit.model.compaction import first_equal_cells
from profedit.model.forest import first_equal
from profedit.model.raw_stacks import Code

_BATCH = 8192
"""Samples at a time, which keeps the working columns small."""

File = TypeVar("File", bound=Hashable, covariant=True)


class Dialect(Protocol[File]):
    """How a recorder's addresses are to be understood."""

    callers_moved: bool

    def place(self, mapping: Mapping | None, in_kernel: bool) -> tuple[File, int]:
        """The file, and what to take from an address in memory to get its address there."""

    def code(self, mapping: Mapping) -> Code:
        """For the unwinder."""


class Places(Generic[File]):
    """Collects the chain of every sample, as rows of a table of places."""

    def __init__(
        self,
        words: Ints,
        samples: Columns,
        callers: Callers,
        kernel: AddressSpace,
        dialect: Dialect[File],
        jit: JitCode,
    ) -> None:
        self._words, self._samples, self._kernel, self._dialect = words, samples, kernel, dialect
        self._callers, self._jit = callers, jit
        self._files: dict[File, int] = {}
        self._placed: dict[tuple[Mapping | None, bool], tuple[int, int]] = {}
        self._file_rows = [np.empty(0, np.int32)]
        self._addresses = [np.empty(0, np.uint64)]
        self._place_count = self._entry_count = 0
        self._entries = np.empty(
            int(samples.depth.sum()) + len(samples.depth) + callers.entries(), np.int32
        )
        self.starts = np.zeros(len(samples.depth), np.int64)
        self.lengths = np.zeros(len(samples.depth), np.int64)

    def resolve(self, rows: Ints, space: AddressSpace) -> None:
        for first in range(0, len(rows), _BATCH):
            batch = rows[first : first + _BATCH]
            chains = read_chains(self._words, self._samples, batch, self._dialect.callers_moved)
            chains = self._callers.joined(chains, batch)
            self.lengths[batch] = chains.lengths
            self.starts[batch] = self._entry_count + np.cumsum(chains.lengths) - chains.lengths
            entries = self._entries[self._entry_count :][: len(chains.address)]
            self._entry_count += len(entries)
            is_mapped = ~chains.in_kernel
            if self._jit.libraries:
                is_dumped, addresses = self._jit.in_dumps(batch, chains, space)
                if len(addresses):
                    entries[is_dumped] = self._add(addresses, self._jit.space, False)
                is_mapped &= ~is_dumped
            for in_kernel, own in ((True, chains.in_kernel), (False, is_mapped)):
                if own.any():
                    mappings = self._kernel if in_kernel else space
                    entries[own] = self._add(chains.address[own], mappings, in_kernel)

    def _add(self, repeated: Addresses, space: AddressSpace, in_kernel: bool) -> Ints:
        first = first_equal(repeated)
        distinct = np.flatnonzero(first == np.arange(len(first)))
        distinct = distinct[np.argsort(repeated[distinct])]
        addresses, place = repeated[distinct], np.empty(len(first), np.int32)
        place[distinct] = np.arange(self._place_count, self._place_count + len(distinct))
        file_rows, shifts = np.empty(len(addresses), np.int32), np.empty_like(addresses)
        for run, mapping in space.divide(addresses):
            if (key := (mapping, in_kernel)) not in self._placed:
                file, shift = self._dialect.place(mapping, in_kernel)
                self._placed[key] = self._files.setdefault(file, len(self._files)), shift % 2**64
            file_rows[run], shifts[run] = self._placed[key]
        self._file_rows.append(file_rows)
        self._addresses.append(addresses - shifts)
        self._place_count += len(addresses)
        return place.take(first)

    def finish(self) -> tuple[list[File], Ints, Addresses, Ints]:
        """The files; the file and address of each distinct place; and the chains' places."""
        del self._words
        file_rows, addresses = np.concatenate(self._file_rows), np.concatenate(self._addresses)
        first = first_equal_cells([file_rows, addresses])
        distinct = first == np.arange(len(first))
        new_row = (np.cumsum(distinct, dtype=np.int32) - 1)[first]
        entries = self._entries[: self._entry_count]
        for start in range(0, len(entries), 1 << 18):
            piece = entries[start : start + (1 << 18)]
            piece[:] = new_row[piece]
        return list(self._files), file_rows[distinct], addresses[distinct], entries
