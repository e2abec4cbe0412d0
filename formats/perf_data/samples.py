"""Read the sample records as columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from profedit.errors import InputError
from profedit.formats.perf_data.container import USE_PERF_SCRIPT, Kind, Recording
from profedit.formats.perf_data.events import Event, Field
from profedit.model import NONE
from profedit.model.chains import groups
from profedit.model.columns import Addresses, Ints, Mask
from profedit.model.validation import DAMAGED, reject
from profedit.notes import Notes, counted

_FIRST_MARKER = np.uint64(2**64 - 4095)
_USER_MARKERS = np.array([2**64 - 512, 2**64 - 2560], np.uint64)  # of the host and of a guest
_USER_MODES = (2, 5)
_GROUP_READINGS = 8
_CALL_STACK_BRANCHES, _BRANCH_INDEX = 1 << 11, 1 << 17


class Columns(NamedTuple):
    offset: Ints
    event: Ints
    pid: Ints
    tid: Ints
    time: Ints
    period: Ints
    ip: Ints
    in_kernel: Mask
    chain: Ints
    """The offset of the call chain's first entry."""
    depth: Ints


class Chains(NamedTuple):
    """The code addresses of several samples, end to end, each leaf first."""

    address: Addresses
    in_kernel: Mask
    lengths: Ints


def words_of(data: bytearray) -> Ints:
    """Element n is the 8 bytes at offset n, since simpleperf does not align its records."""
    return np.ndarray(len(data) - 7, "<i8", data, strides=(1,))


def read_samples(recording: Recording, notes: Notes) -> Columns:
    if recording.of_kind(Kind.DEFERRED_CHAIN):
        raise InputError("its user stacks were recorded apart from the samples", USE_PERF_SCRIPT)
    words, offset = words_of(recording.data), np.array(recording.sample_offsets, np.int64)
    header = words[offset]
    end = offset + (header >> 48 & 0xFFFF)
    event_row = _event_rows(recording.events, words, offset, end)
    head = {f: np.zeros(len(offset), np.int64) for f in (Field.TID, Field.TIME, Field.PERIOD)}
    head[Field.IP], chain, depth = (np.zeros(len(offset), np.int64) for _ in range(3))
    for row, rows in groups(event_row).items():
        event, cursor = recording.events[row], _Cursor(words, offset[rows], end[rows])
        cursor.skip(8 + 8 * len(event.head))
        head[Field.PERIOD][rows] = event.period or 1
        for field in head.keys() & event.head.keys():
            head[field][rows] = words[offset[rows] + event.head[field]]
        if event.fields & Field.READINGS:
            _skip_readings(event, cursor, notes)
        if event.fields & Field.CHAIN:
            depth[rows] = entries = cursor.count()
            chain[rows] = cursor.at
            cursor.skip(8 * entries)
        _check_unwound(event, cursor, recording.is_simpleperf, notes)
    return Columns(
        offset=offset,
        event=event_row,
        pid=head[Field.TID].astype(np.int32),
        tid=(head[Field.TID] >> 32).astype(np.int32),
        time=head[Field.TIME],
        period=head[Field.PERIOD],
        ip=head[Field.IP],
        in_kernel=~np.isin(header >> 32 & 7, _USER_MODES),
        chain=chain,
        depth=depth,
    )


class _Cursor:
    """A place in each of many records."""

    def __init__(self, words: Ints, start: Ints, end: Ints) -> None:
        self._words, self._end = words, end
        self.at = start

    def skip(self, size: int | Ints) -> None:
        self.at = self.at + size
        reject(self.at > self._end, "samples", "the record is too short for its fields")

    def count(self, size: int = 8) -> Ints:
        self.skip(size)
        value = self._words[self.at - 8] >> (64 - 8 * size)
        reject((value < 0) | (value > 0xFFFF), "samples", "a field is longer than its record")
        return value


def _event_rows(events: list[Event], words: Ints, offset: Ints, end: Ints) -> Ints:
    if len(events) == 1:
        return np.zeros(len(offset), np.int32)
    # Recorders keep the id at the same place in the samples of all events.
    place = events[0].head.get(Field.IDENTIFIER) or events[0].head.get(Field.ID)
    if place is None:
        raise InputError("its samples do not say which event they belong to", DAMAGED)
    _Cursor(words, offset, end).skip(place + 8)
    row_of = {event_id: row for row, event in enumerate(events) for event_id in event.ids}
    ids, which = np.unique(words[offset + place].view(np.uint64), return_inverse=True)
    rows = np.array([row_of.get(event_id, NONE) for event_id in ids.tolist()], np.int32)[which]
    reject(rows == NONE, "samples", "its event is not described")
    return rows


def _skip_readings(event: Event, cursor: _Cursor, notes: Notes) -> None:
    times, per_counter = (event.read_format & 3).bit_count(), (event.read_format & 20).bit_count()
    counters = cursor.count() if event.read_format & _GROUP_READINGS else 1
    cursor.skip(8 * (times + counters * (1 + per_counter)))
    if np.max(counters) > 1:
        message = f"the other counters read with {event.name} were left out; `perf script` has them"
        notes.warn("readings-dropped", message, len(cursor.at))


def _check_unwound(event: Event, cursor: _Cursor, is_simpleperf: bool, notes: Notes) -> None:
    if event.fields & Field.BRANCHES and event.branch_flags & _CALL_STACK_BRANCHES:
        raise InputError("its stacks are branch records (--call-graph lbr)", USE_PERF_SCRIPT)
    if not event.fields & Field.USER_STACK:
        return
    if event.fields & Field.RAW:
        cursor.skip(cursor.count(4))
    if event.fields & Field.BRANCHES:
        cursor.skip(24 * cursor.count() + 8 * bool(event.branch_flags & _BRANCH_INDEX))
    if event.fields & Field.USER_REGISTERS:
        cursor.skip((cursor.count() != 0) * 8 * event.user_registers)
    if not (raw := int(np.count_nonzero(cursor.count()))):
        return
    if not is_simpleperf:
        problem = "its stacks are raw memory, not yet unwound (--call-graph dwarf)"
        raise InputError(problem, USE_PERF_SCRIPT)
    # simpleperf's own reports show these samples the same way.
    problem = f"{counted(raw, 'sample')} lack their callers, since their stacks were not unwound"
    notes.warn("not-unwound", f"{problem}; record without --no-unwind", raw)


def read_chains(words: Ints, samples: Columns, rows: Ints, callers_moved: bool) -> Chains:
    """Each sample's own address and then its callers, which are moved back into their calls."""
    sizes = samples.depth[rows] + 1
    leaves = np.cumsum(sizes) - sizes
    # The word before a chain is its length, whose place the sample's own address takes.
    at = np.repeat(samples.chain[rows] - 8 - 8 * leaves, sizes)
    at += np.arange(0, 8 * len(at), 8)
    address = words[at].view(np.uint64)
    address[leaves] = own = samples.ip[rows].view(np.uint64)
    is_marker = address >= _FIRST_MARKER
    is_marker[leaves] = False

    switches = is_marker.copy()
    switches[leaves] = True
    places = np.flatnonzero(switches)
    kernel_from = ~np.isin(address[places], _USER_MARKERS)
    kernel_from[~is_marker[places]] = samples.in_kernel[rows]
    in_kernel = np.repeat(kernel_from, np.diff(places, append=len(address)))

    keep = ~is_marker
    keep[leaves] = own != 0
    first, last = leaves + (sizes > 1), leaves + sizes - 1
    while (onward := is_marker[first] & (first < last)).any():
        first += onward
    has_chain = (first > leaves) & keep[first]
    if callers_moved:
        keep[first[has_chain & (address[first] == own)]] = False
    else:
        # As in perf's reports, the chain stands alone: a precise event's address can differ.
        keep[leaves[has_chain]] = False
        is_return = keep & (address != 0)
        is_return[1:] &= ~is_marker[:-1]
        is_return[leaves] = is_return[first] = False
        address -= is_return
    kept = np.flatnonzero(keep)
    lengths = np.diff(kept.searchsorted(leaves), append=len(kept))
    return Chains(address.take(kept), in_kernel.take(kept), lengths)
