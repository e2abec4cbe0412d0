"""Where input comes from, and what it may be wrapped in."""

import bz2
import gzip
import io
import lzma
import socket
import tarfile
import zipfile

import pytest
import zstandard

from profedit.io import web
from support.command import RECORDING, assert_one_error, spawn
from support.server import Reply, serving

PLAIN = gzip.decompress(RECORDING.read_bytes())
GZIP, ZSTD = gzip.compress(PLAIN, mtime=0), zstandard.compress(PLAIN)
VALID = (0, "valid: processed, 2 threads, 733 samples\n", "")


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.add(RECORDING, "profile.json.gz")
    return buffer.getvalue()


@pytest.fixture
def check(cli, tmp_path):
    def call(content, *flags):
        (tmp_path / "input").write_bytes(content)
        return cli("check", tmp_path / "input", *flags)

    return call


WRAPPED = {
    "byte order mark": b"\xef\xbb\xbf" + PLAIN,
    "gzip": GZIP,
    "gzip twice": gzip.compress(GZIP),
    "gzip members": gzip.compress(PLAIN[:2]) + gzip.compress(b"") + gzip.compress(PLAIN[2:]),
    "gzip padded": GZIP + bytes(512),
    "zstd": ZSTD,
    "zstd frames": zstandard.compress(PLAIN[:999]) + zstandard.compress(PLAIN[999:]),
    "zstd skippable frame": b"\x50\x2a\x4d\x18\x04\0\0\0size" + ZSTD,
    "zip": zipped({"run/": "", "run/p.json": PLAIN}),
    "zip with clutter": zipped({"p.gz": GZIP, "__MACOSX/._p.gz": "x", "notes.txt": "slow"}),
}
BROKEN = {
    "gzip cut": (GZIP[:-100], "gzip data is cut off"),
    "gzip without its checksum": (GZIP[:-4], "gzip data is cut off"),
    "gzip cut in a later member": (GZIP + GZIP[:20], "gzip data is cut off"),
    "gzip wrong checksum": (GZIP[:-8] + bytes(4) + GZIP[-4:], "gzip data is damaged"),
    "gzip of nothing": (gzip.compress(b""), "empty"),
    "zstd cut": (ZSTD[:-1], "zstd data is cut off"),
    "zstd cut in a later frame": (ZSTD + ZSTD[:20], "zstd data is cut off"),
    "zip cut": (zipped({"p.json": PLAIN})[:-30], "cut off"),
    "zip of nothing": (zipped({}), "no profile"),
    "zip of other files": (zipped({"a.txt": "a", "b.txt": "b"}), "no profile"),
    "zip with one cut profile": (zipped({"a.gz": GZIP[:-9], "b.gz": GZIP}), "a.gz, b.gz"),
    "xz": (lzma.compress(PLAIN), "an xz file; unpack"),
    "bzip2": (bz2.compress(PLAIN), "a bzip2 file; unpack"),
    "tar": (tarred(), "a tar archive; unpack"),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_wrapping_is_told_by_content(check, name):
    assert check(WRAPPED[name]) == VALID


@pytest.mark.parametrize("name", BROKEN)
def test_broken_wrapping(check, tmp_path, name):
    content, words = BROKEN[name]
    assert_one_error(check(content), tmp_path / "input", words)


def test_member_chooses_among_several(check):
    archive = zipped({"a.json": PLAIN[:-9], "runs/b.json": PLAIN})
    assert_one_error(check(archive), "a.json, runs/b.json", "--member")
    assert check(archive, "--member", "runs/b.json") == VALID
    assert_one_error(check(archive, "--member", "a.json"), "input (a.json)")
    assert_one_error(check(archive, "--member", "run/b.json"), "did you mean 'runs/b.json'")
    assert_one_error(check(GZIP, "--member", "a.json"), "zip", status=2)


@pytest.mark.parametrize("name", ["gzip", "zip"])
def test_standard_input(name):
    assert spawn("check", "-", input=WRAPPED[name]).stdout.decode() == VALID[1]


def test_from_file_takes_any_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-").write_bytes(GZIP)
    assert cli("check", "--from-file", "-") == VALID


@pytest.mark.parametrize("flag", ["-i", "--from-url"])
def test_redirect(cli, flag):
    moved = Reply(status=302, headers=[("Location", "/new")])
    with serving(lambda request: moved if request.path == "/old" else Reply(GZIP)) as (url, seen):
        assert cli("check", flag, f"{url}/old") == VALID
    assert [request.path for request in seen] == ["/old", "/new"]


@pytest.mark.parametrize("body", [GZIP, gzip.compress(GZIP)], ids=["of JSON", "of gzip"])
def test_content_encoding(cli, body):
    with serving(lambda _: Reply(body, headers=[("Content-Encoding", "gzip")])) as (url, _):
        assert cli("check", url) == VALID


def test_passing_failures_are_retried_from_the_start(cli):
    replies = iter([Reply(status=503), Reply(PLAIN * 30, length=len(PLAIN) * 31), Reply(GZIP)])
    with serving(lambda _: next(replies)) as (url, seen):
        assert cli("check", url) == VALID
    assert len(seen) == 3


@pytest.mark.parametrize(
    ("reply", "words", "requests"),
    [
        (Reply(status=404), "404", 1),
        (Reply(status=403), "403", 1),
        (Reply(status=500), "500", web.ATTEMPTS),
        (Reply(PLAIN, length=len(PLAIN) + 1), "cut off", web.ATTEMPTS),
        (Reply(b"<html>Log in</html>"), "not a profile", 1),
        (Reply(status=302, headers=[("Location", "/")]), "redirects", 11),
    ],
)
def test_failed_download(cli, tmp_path, reply, words, requests):
    with serving(lambda _: reply) as (url, seen):
        assert_one_error(cli("-i", url, "-o", tmp_path / "out.json"), url, words)
    assert len(seen) == requests
    assert not list(tmp_path.iterdir())


def test_server_down_or_silent(cli, monkeypatch):
    monkeypatch.setattr(web, "READ_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        for server, words in ((silent, "too long"), (down, "could not connect")):
            assert_one_error(cli("check", f"http://127.0.0.1:{server.getsockname()[1]}"), words)


def test_secrets_in_a_url_are_not_printed(cli):
    with serving(lambda _: Reply(status=500)) as (url, seen):
        outcome = cli("check", "-v", url.replace("://", "://me:secret@") + "/p?token=secret")
    assert seen[0].path == "/p?token=secret"
    assert f"{url}/p" in outcome.err
    assert "secret" not in outcome.err


def test_proxy_variables(cli, monkeypatch):
    with (
        serving(lambda _: Reply(GZIP)) as (url, direct),
        serving(lambda _: Reply(GZIP)) as (proxy, proxied),
    ):
        monkeypatch.setenv("http_proxy", proxy)
        assert cli("check", f"{url}/first") == VALID
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert cli("check", f"{url}/second") == VALID
    assert [request.path for request in proxied + direct] == [f"{url}/first", "/second"]


@pytest.mark.parametrize(
    "flags",
    [
        ("--from-hash", "abc123"),
        ("-i", "https://profiler.firefox.com/public/abc123/calltree/?thread=0&v=10"),
        ("-i", "profiler.firefox.com/public/abc123"),
    ],
)
def test_shared_profile(cli, monkeypatch, flags):
    with serving(lambda _: Reply(GZIP)) as (url, seen):
        monkeypatch.setenv("PROFEDIT_PROFILE_STORE", f"{url}/store/")
        assert cli("check", *flags) == VALID
    assert [request.path for request in seen] == ["/store/abc123"]
