"""Spell a dump's names as people know them."""

from __future__ import annotations

import re

from profedit.model.demangle import demangle

_PRIMITIVES = {
    "B": "byte", "C": "char", "D": "double", "F": "float", "I": "int", "J": "long", "S": "short",
    "Z": "boolean",
}  # fmt: skip
_JAVA_TYPE = re.compile(r"(\[*)(?:([BCDFIJSZ])|L([^;]+);)")
_JAVA_METHOD = re.compile(rf"L([^;]+);([^(]+)\(((?:{_JAVA_TYPE.pattern})*)\)\S+")


def readable(name: str) -> str:
    """perf's agent for the JVM writes `La/B;run([I)V`, which is `a.B.run(int[])`."""
    if not (method := _JAVA_METHOD.fullmatch(name)):
        return demangle(name) or "[unnamed code]"
    arguments = (
        (_PRIMITIVES.get(letter) or kind) + "[]" * len(arrays)
        for arrays, letter, kind in _JAVA_TYPE.findall(method[3])
    )
    return f"{method[1]}.{method[2]}({', '.join(arguments)})".replace("/", ".")
