"""Open a file, URL or standard input, and unwrap its compression and archives."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from profedit import formats
from profedit.errors import InputError, NetworkError, UsageError, reason, suggestion
from profedit.formats._reading.source import Source, peek
from profedit.io.compression import codec_of_content, decompressed
from profedit.io.web import Web, is_url, shown
from profedit.notes import Notes

if TYPE_CHECKING:
    from profedit.limits import Unpacking

Location = str | os.PathLike[str]
"""Text may be a path, a URL or `-`. A path object is always a file."""

PROFILE_STORE = "https://storage.googleapis.com/profile-store"
_SHARED_LINK = re.compile(r"(?:https?://)?profiler\.firefox\.com/public/([^/?#]+)", re.IGNORECASE)
_OTHER_WRAPPINGS = {
    "an xz file": rb"\xfd7zXZ\0",
    "a bzip2 file": rb"BZh\d1AY&SY",
    "a tar archive": rb"(?s).{257}ustar(\x0000|  \0)",
}


def url_of_hash(profile_hash: str) -> str:
    if not re.fullmatch(r"[\w-]+", profile_hash, re.ASCII):
        remedy = "give the part of the link after /public/, or pass the whole link to -i"
        raise UsageError(f"{profile_hash!r} is not a profile's hash", remedy)
    store = os.environ.get("PROFEDIT_PROFILE_STORE") or PROFILE_STORE
    return f"{store.rstrip('/')}/{profile_hash}"


def resolve(location: Location) -> str | Path:
    """A URL, `-`, or a Path."""
    if not isinstance(location, str):
        return Path(location)
    if link := _SHARED_LINK.match(location):
        return url_of_hash(link[1])
    if is_url(location) or location == "-":
        return location
    if re.match(r"[a-z][a-z0-9+]+://", location):
        remedy = "give a file's path, or download it first"
        raise UsageError("only http and https URLs can be read", remedy, file=shown(location))
    return Path(location)


def display_name(location: Location) -> str:
    if isinstance(place := resolve(location), Path):
        return str(place)
    return "standard input" if place == "-" else shown(place)


@contextmanager
def open_source(location: Location, member: str | None, notes: Notes) -> Iterator[Source]:
    """Errors from inside the block get the source's name."""
    from profedit.limits import Unpacking

    place, name, account = resolve(location), display_name(location), Unpacking()
    try:
        with _open(place, notes) as stream:
            chunks, inner_name = _unwrapped(account.reading(_chunks_of(stream)), member, account)
            if member is not None and inner_name is None:
                raise UsageError("--member chooses from a zip archive, and this is none", file=name)
            name = f"{name} ({inner_name})" if inner_name else name
            yield Source(name, chunks, notes, place if isinstance(place, Path) else None)
    except InputError as error:
        error.file = error.file or name
        raise
    except OSError as error:
        raise InputError(f"cannot read it: {reason(error)}", file=name) from error


@contextmanager
def _open(place: str | Path, notes: Notes) -> Iterator[IO[bytes]]:
    if isinstance(place, Path):
        with place.open("rb") as file:
            yield file
    elif place == "-":
        yield sys.stdin.buffer
    else:
        import tempfile

        with tempfile.TemporaryFile() as file:
            if not Web(notes).download(place, file):
                remedy = "check the URL or hash; a shared profile may have been deleted"
                raise NetworkError("the server answered 404 Not Found", remedy, file=shown(place))
            file.seek(0)
            yield file


def _chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(1 << 20), b"")


def _unwrapped(
    chunks: Iterator[bytes], member: str | None, account: Unpacking, layers: int = 0
) -> tuple[Iterator[bytes], str | None]:
    """The innermost content, and the name of the zip member that it came from."""
    from profedit.limits import NESTING

    head, chunks = peek(chunks, 512)
    codec, is_zip = codec_of_content(head), head[:4] in (b"PK\x03\x04", b"PK\x05\x06")
    if codec or is_zip:
        NESTING.check(layers + 1)
    if codec:
        return _unwrapped(
            account.producing(decompressed(chunks, codec)), member, account, layers + 1
        )
    if is_zip:
        return _from_zip(chunks, member, account, layers + 1)
    for kind, start in _OTHER_WRAPPINGS.items():
        if re.match(start, head):
            raise InputError(f"it is {kind}", "unpack it first; profedit opens gzip, zstd and zip")
    return chunks, None


def _from_zip(
    chunks: Iterator[bytes], member: str | None, account: Unpacking, layers: int
) -> tuple[Iterator[bytes], str]:
    import io
    import zipfile

    from profedit.limits import LimitError, check_zip_member

    with _zip_errors():
        archive = zipfile.ZipFile(io.BytesIO(b"".join(chunks)))

    def content(name: str) -> Iterator[bytes]:
        check_zip_member(archive.getinfo(name).compress_type)
        with _zip_errors(), archive.open(name) as stream:
            yield from account.producing(_chunks_of(stream))

    def may_be_profile(name: str) -> bool:
        try:
            inner, _ = _unwrapped(content(name), None, account, layers)
            return formats.recognise(Source(name, inner, Notes())) is not None
        except LimitError:
            raise
        except InputError:
            return True  # a damaged profile must not be passed over for another

    files = [name for name in archive.namelist() if not name.endswith("/")]
    if member is None:
        found = [name for name in files if not re.search(r"(^|/)(\._|__MACOSX/)", name)]
        found = found if len(found) == 1 else list(filter(may_be_profile, found))
        if not found:
            raise InputError("the zip archive holds no profile in a known format")
        if len(found) > 1:
            problem = f"the zip archive holds {len(found)} profiles: {', '.join(found)}"
            raise InputError(problem, "choose one with --member NAME")
        member = found[0]
    elif member not in files:
        raise InputError(f"the zip archive has no member {member!r}", suggestion(member, files))
    return _unwrapped(content(member), None, account, layers)[0], member


@contextmanager
def _zip_errors() -> Iterator[None]:
    import zipfile
    import zlib

    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        problem = f"the zip archive is cut off or damaged ({error})"
        raise InputError(problem, "download it again") from error
    except RuntimeError as error:  # a password, or a method that Python lacks
        raise InputError(f"cannot unpack the zip archive ({error})", "unpack it first") from error
