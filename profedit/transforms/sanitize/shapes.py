"""Tell by its shape whether a piece of a frame's text is code, a file or free text."""

from __future__ import annotations

import re
from collections.abc import Callable

from profedit.transforms.sanitize.texts import STAND_IN
from profedit.transforms.sanitize.vocabulary import (
    ENDINGS,
    GO_FOLDERS,
    GO_ROOTS,
    JVM_PACKAGES,
    KEYWORDS,
)

IsKnown = Callable[[str], bool]

_GO_PREFIX = re.compile(r"^(?:type:?\.\.?(?:eq|hash)\.|go[:.]itab\.)?\*?")
_GO_OWN = ("crypto/internal/", "vendor/golang.org/x/")
_DOTTED = re.compile(r"([^\s()\[\]<>:/\\*$]*)\.([a-z][a-z0-9]{0,9})")
_COMPILER_ENDINGS = ("cold", "part", "isra", "llvm", "abi0")
_SHORT_ENDING = 4
_PIECE = re.compile(r"->|[(<\[{]|[)>\]}]|\s+|[^\s(<\[{)>\]}-]+|-")
_CODE = re.compile(r"\w[.#_$]+\w|::|\S[(<\[]|^[<\[{_$]|[a-z][A-Z]")
_ASIDE = re.compile(r"\(([^\W\d_]+(?: [^\W\d_]+)*)\)")
_FLAG = re.compile(r"--?[a-zA-Z]|[\w.-]+=[^=]")
_CALL = re.compile(r"[\w>\]]\(")
_OPERATOR = re.compile(r"::operator\b|\boperator(?:[^\w\s]| new| delete)")
_NUMBER = re.compile(r"0x[0-9a-fA-F]+|\b\d{1,8}\b")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def is_standard(token: str) -> bool:
    """Whether it is a function in one of the packages that come with Go or the JVM."""
    folder, _, last = token.rpartition("/")
    package, dot, _ = last.partition(".")
    if dot and package[:1].isupper():
        return JVM_PACKAGES.issuperset(folder.lstrip("L*").split("/"))
    path = f"{_GO_PREFIX.sub('', folder)}/{package}"
    root, *rest = path.split("/")
    is_listed = root in GO_ROOTS and GO_FOLDERS.issuperset(rest)
    return bool(dot) and (is_listed or path.startswith(_GO_OWN))


def is_bare_file(name: str, is_known: IsKnown) -> bool:
    """For a frame that is nothing but `a.b`, from a format that does not say what it is."""
    if not (dotted := _DOTTED.fullmatch(name)):
        return False
    stem, ending = dotted.groups()
    if stem in GO_ROOTS or stem == "main" or ending in _COMPILER_ENDINGS or is_known(stem):
        return False
    if "-" in stem:  # no identifier has one
        return True
    is_class = stem.rpartition(".")[2][:1].isupper()
    if "." in stem:
        return not is_class and len(ending) > 1 and ending in ENDINGS
    is_odd = len(ending) <= _SHORT_ENDING and not is_known(ending)
    return ending in ENDINGS or (is_odd and not is_class)


def is_free_text(name: str, is_known: IsKnown) -> bool:
    """Code is one name among keywords and places, perhaps after a type. Sentences have more."""
    if " " not in name or _OPERATOR.search(name):
        return False
    words = [word for word in _outer_words(name) if _says_something(word)]
    if len(words) < 2:
        return False
    if len(words) == 2 and _CALL.search(words[1]):
        return False
    return not all(
        is_known(word) or (_CODE.search(word) and not _FLAG.match(word)) for word in words
    )


def _outer_words(name: str) -> list[str]:
    """Split at the blanks that no bracket encloses."""
    words, depth = [""], 0
    for piece in _PIECE.findall(name):
        if piece.isspace() and not depth:
            words.append("")
            continue
        words[-1] += piece
        depth = max(0, depth + (piece in "(<[{") - (piece in ")>]}"))
    return words


def _says_something(word: str) -> bool:
    if word.startswith("("):
        aside = _ASIDE.fullmatch(word)
        return bool(aside and not KEYWORDS.issuperset(aside[1].split())) or ")::" in word
    rest = _NUMBER.sub("", STAND_IN.sub("", word))
    return bool(_LETTER_OR_DIGIT.search(rest)) and rest.strip("*&:,@[]").lower() not in KEYWORDS
