"""Each edit is one decorated function. Its flag, its help and its place in the order follow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum, auto
from functools import wraps
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple, ParamSpec

from profedit.notes import Notes

if TYPE_CHECKING:
    from profedit.model import Profile

Edit = Callable[["Profile", Notes], "Profile"]
Arguments = ParamSpec("Arguments")


class Stage(IntEnum):
    """The command line runs edits in this order; within a stage, in the order of the flags."""

    SYMBOLICATE = auto()
    SYMBOLICATE_WASM = auto()
    REQUIRE_SYMBOLS = auto()
    EXCLUDE = auto()
    LABEL = auto()
    FILTER_THREADS = auto()
    CUT_TIME = auto()
    EDIT_STACKS = auto()
    RECIPE = auto()
    MERGE_THREADS = auto()
    DOWNSAMPLE = auto()
    RENAME = auto()
    SANITIZE = auto()


class File(str):
    """The name in the help of an argument that is a file or a folder, perhaps after `URL=`."""


class Step:
    """An edit, with what it was made from."""

    def __init__(self, name: str, values: tuple[object, ...], files: list[str], run: Edit) -> None:
        self.name, self.values, self.files, self.run = name, values, files, run

    def __call__(self, profile: Profile, notes: Notes) -> Profile:
        return self.run(profile, notes)


class Series:
    """An edit that is made of others."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps

    def __call__(self, profile: Profile, notes: Notes) -> Profile:
        for step in self.steps:
            profile = step(profile, notes)
        return profile


class Declaration(NamedTuple):
    name: str
    make: Callable[..., Step]
    """Checks its arguments, reads the files that they name, and returns the edit."""
    stage: Stage
    values: tuple[str, ...]
    """What to call each argument in the help."""
    takes_any_number: bool

    @property
    def help(self) -> str:
        return " ".join((self.make.__doc__ or "").split("\n\n")[0].split())


DECLARED: dict[str, Declaration] = {}
"""The edits of every command, of recipes and of Python."""


def declare(
    stage: Stage, *values: str, among: dict[str, Declaration] = DECLARED
) -> Callable[[Callable[Arguments, Edit]], Callable[Arguments, Step]]:
    def register(make: Callable[Arguments, Edit]) -> Callable[Arguments, Step]:
        name = make.__name__.replace("_", "-")

        @wraps(make)
        def make_step(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Step:
            files = (str(v) for kind, v in zip(cycle(values), args) if isinstance(kind, File))
            return Step(name, args, list(files), make(*args, **kwargs))

        takes_any_number = bool(values) and not make.__code__.co_argcount
        among[name] = Declaration(name, make_step, stage, values, takes_any_number)
        return make_step

    return register


def all_steps(steps: Iterable[Step]) -> Iterator[Step]:
    """Each recipe is followed by its own steps."""
    for step in steps:
        yield step
        if isinstance(step.run, Series):
            yield from step.run.steps


def unchanged(profile: Profile, notes: Notes) -> Profile:
    """What an empty argument asks for: scripts switch profiler-edit's flags off that way."""
    return profile
