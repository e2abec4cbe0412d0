"""Follow each IPC message across threads, to show its markers as the Firefox Profiler does."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from profedit.model import Profile, Thread
from profedit.model.profile import Json

_SENT, _RECEIVED = (True, "endpoint"), (False, "endpoint")
_LEFT_START, _LEFT_END = (True, "transferStart"), (True, "transferEnd")
_ARRIVED = (False, "transferEnd")
_PROCESS_TITLES = {
    "default": "Parent Process",
    "gpu": "GPU Process",
    "plugin": "Plugin Process",
    "rdd": "Remote Data Decoder",
    "socket": "Socket Process",
    "tab": "Content Process",
}


class _Step(NamedTuple):
    thread: Thread
    row: int
    time: object


class Message(NamedTuple):
    names: Json
    """Those of the threads at its two ends."""
    span: tuple[float, float] | None
    """From sending to receiving, if both are in the profile."""


def shown_ipc_markers(profile: Profile) -> dict[Thread, dict[int, Message]]:
    """Per thread, the IPC marker rows that are shown, each with its message.

    A message leaves up to five markers. Those of its transfer show only when an end is missing.
    """
    titles = _titles(profile.threads)
    shown: dict[Thread, dict[int, Message]] = defaultdict(dict)
    for steps in _messages(profile.threads):
        ends = {
            key: steps[stage]
            for key, stage in (("sendThreadName", _SENT), ("recvThreadName", _RECEIVED))
            if stage in steps
        }
        names = {key: titles[step.thread] for key, step in ends.items()}
        chosen = list(ends.values())
        if len(ends) < 2:
            for stage in (_LEFT_START if _LEFT_START in steps else _LEFT_END, _ARRIVED):
                if stage in steps and all(steps[stage].thread is not c.thread for c in chosen):
                    chosen.append(steps[stage])
        times = [step.time for step in ends.values() if isinstance(step.time, int | float)]
        message = Message(names, (times[0], times[1]) if len(times) == 2 else None)
        for step in chosen:
            shown[step.thread][step.row] = message
    return shown


def _messages(threads: list[Thread]) -> list[dict[tuple[bool, str], _Step]]:
    messages: dict[tuple[str, ...], dict[tuple[bool, str], _Step]] = defaultdict(dict)
    for thread in threads:
        for row, payload in enumerate(thread.markers.payload.tolist()):
            if payload and payload.get("type") == "IPC":
                sending, other = payload.get("direction") == "sending", payload.get("otherPid")
                route = (thread.pid, other) if sending else (other, thread.pid)
                key = (*route, payload.get("messageSeqno"), payload.get("messageType"))
                stage = sending, str(payload.get("phase") or "endpoint")
                step = _Step(thread, row, payload.get("startTime"))
                messages[tuple(map(str, key))].setdefault(stage, step)
    return list(messages.values())


def _titles(threads: list[Thread]) -> dict[Thread, str]:
    """A main thread goes by its site or its process, numbered among its like."""
    mains = [thread for thread in threads if thread.name == "GeckoMain"]
    totals = Counter(trait for thread in mains for trait in _traits(thread))
    seen: Counter[tuple[str, str]] = Counter()
    titles = {thread: thread.name for thread in threads}
    for thread in mains:
        seen.update(traits := _traits(thread))
        if traits:
            best = traits[0]
            place = f" ({seen[best]}/{totals[best]})" if totals[best] > 1 else ""
            titles[thread] = best[1] + place
        else:
            titles[thread] = _PROCESS_TITLES.get(thread.process_type, thread.name)
    return {thread: f"{title} (Thread ID: {thread.tid})" for thread, title in titles.items()}


def _traits(thread: Thread) -> list[tuple[str, str]]:
    """What a main thread may share with others, the most telling first."""
    traits = {
        "site": thread.extra.get("eTLD+1"),
        "process": thread.process_name,
        "type": _PROCESS_TITLES["tab"] if thread.process_type == "tab" else None,
    }
    return [(kind, str(text)) for kind, text in traits.items() if text]
