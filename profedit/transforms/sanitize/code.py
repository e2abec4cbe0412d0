"""The names of functions and libraries, which keep as much as is safe."""

from __future__ import annotations

import re

from profedit.model import Library
from profedit.transforms.sanitize.identities import HOST, USER
from profedit.transforms.sanitize.texts import (
    LIBRARY,
    PATH,
    PATH_START,
    STAND_IN,
    URL_START,
    Texts,
)
from profedit.transforms.sanitize.vocabulary import LIBRARIES, MAPPINGS, STANDARD_PACKAGES

_SURE_SUFFIX = "js|mjs|cjs|jsm|jsx|tsx|py|pyc|rb|php|cpp|cxx|hpp|html|xhtml|wasm|dll|exe|dylib"
_SUFFIX = f"{_SURE_SUFFIX}|c|cc|h|m|mm|rs|go|ts|kt|java|swift|cs|lua|sh|so|jar|apk|json|txt|xml"
_TOKEN = r"[^\s()\[\]{}\"',`]"
_TOKEN_START = rf"(?<!{_TOKEN})"
# A path may hold any character, so only a line number or the end of the name ends it.
_TO_THE_END = r".*?(?=(?::\d{1,9}){1,2}\)|(?::\d{1,9}){0,2}\)?\Z)"
_LOCATION = re.compile(f"(?:{URL_START}|{PATH_START}){_TO_THE_END}", re.DOTALL | re.IGNORECASE)
_REST = re.compile(_TO_THE_END, re.DOTALL)
_SLASHED = re.compile(rf"{_TOKEN_START}{_TOKEN}+[/\\]{_TOKEN}+")
_FILE = re.compile(
    rf"{_TOKEN_START}{_TOKEN}+\.(?:(?:{_SUFFIX})(?=:\d)|(?:{_SURE_SUFFIX})(?![\w.$/<]))"
)
_ENDS_AS_FILE = re.compile(rf"\.(?:{_SUFFIX})(?![\w.])")
_NESTED_JS = re.compile(r"[\w$.<>#*]*(?:/[\w$.<>#*]+)+")
_OPERATOR = re.compile(r"[^/\\]*operator/=?[^/\\]*")
_MEMBER = re.compile(r"[\w$-]+(?:;(?:\.|->|\Z)|::|\.(?![a-z0-9]{1,4}(?![\w.])))")
_ADDRESS = re.compile(
    r"(?<![\w.+-])(?:[\w.+-]+@[a-zA-Z][\w-]*(?:\.[a-zA-Z][\w-]*)+|(?:\d{1,3}\.){3}\d{1,3}(?![\w.]))"
)
_IN_LIBRARY = re.compile(r"(.+)(\[\+[0-9a-f]{1,16}\])")
_LIBRARY_FILE = re.compile(
    r"(?:lib)?(.+?)(?:-?\d{1,2}\.\d{1,2}|-\d)?"
    r"(?:\.(?:so|dll|exe|pdb|dylib|a\.dylib|oat|odex|vdex|dex|jar|apk)(?:\.\d{1,4}){0,3})?"
)
_BUILD_ID = re.compile(r"[0-9a-fA-F]{8,128}")


def function_name(name: str, is_js: bool, texts: Texts) -> str:
    """The name without the URLs, paths, users and hosts in it."""
    if texts.is_kept(name):
        return name
    # The steps meet each other's stand-ins, which must not count as inherited.
    inherited, texts.inherited = texts.inherited, set()
    inherited.update(STAND_IN.findall(name))
    cleaned = _cleaned(name, is_js, texts)
    if cleaned != name and _cleaned(cleaned, is_js, texts) != cleaned:
        cleaned = texts.hide(name, PATH)  # what is left still looks like a place
    texts.inherited = inherited
    return cleaned


def _cleaned(name: str, is_js: bool, texts: Texts) -> str:
    if unnamed := _IN_LIBRARY.fullmatch(name):
        return library_name(unnamed[1], texts) + unnamed[2]
    if ":" in name or "." in name or "/" in name or "\\" in name:
        name = _LOCATION.sub(lambda found: texts.place(found[0]), name)
        name = _without_relative_paths(name, is_js, texts)
        name = _FILE.sub(lambda found: texts.hide(found[0], PATH), name)
        name = _ADDRESS.sub(lambda at: texts.hide(at[0], USER if "@" in at[0] else HOST), name)
    for start, end, kind in reversed(list(texts.identities.find(name))):
        name = name[:start] + texts.hide(name[start:end], kind) + name[end:]
    return name


def _without_relative_paths(name: str, is_js: bool, texts: Texts) -> str:
    """Slashes also join nested JavaScript functions, and the packages of Go and the JVM."""
    at = 0
    while ("/" in name or "\\" in name) and (found := _SLASHED.search(name, at)):
        token, (start, at) = found[0], found.span()
        folder, _, last = token.rpartition("/")
        is_file = "\\" in token or _ENDS_AS_FILE.search(last)
        if not is_file and (
            (is_js and _NESTED_JS.fullmatch(token))
            or _OPERATOR.fullmatch(token)
            or texts.is_known(token)
            or STAND_IN.fullmatch(folder)
            or ("." in last and STANDARD_PACKAGES.issuperset(folder.lstrip("L*").split("/")))
        ):
            continue
        if not is_file and _MEMBER.match(last):
            end = start + len(folder)
        else:
            rest = _REST.match(name, start + len(folder) + 1)
            end = rest.end() if rest else len(name)
        stand_in = texts.hide(name[start:end], PATH)
        name, at = name[:start] + stand_in + name[end:], start + len(stand_in)
    return name


def library_name(name: str, texts: Texts) -> str:
    parts = _LIBRARY_FILE.fullmatch(name.lower())
    is_public = texts.is_kept(name) or name in MAPPINGS or (parts and parts[1] in LIBRARIES)
    return name if is_public else texts.place(name, LIBRARY)


def library(old: Library, texts: Texts) -> Library:
    """Build ids stay: they find the debug files again, whatever those are called."""

    def path(text: str) -> str:
        cut = max(text.rfind("/"), text.rfind("\\"))
        if cut < 0 or text in MAPPINGS:
            return library_name(text, texts)
        return f"{texts.hide(text[:cut], PATH)}/{library_name(text[cut + 1 :], texts)}"

    def build_id(text: str) -> str:
        return text if _BUILD_ID.fullmatch(text) else ""

    return Library(
        library_name(old.name, texts),
        path(old.path),
        library_name(old.debug_name, texts),
        path(old.debug_path),
        build_id(old.breakpad_id),
        build_id(old.code_id or "") or None,
        old.arch and texts.name(old.arch),
        old.addresses,
    )
