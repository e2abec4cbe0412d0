"""All of profedit's HTTP: time-outs, bounded retries, redirects and proxies."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, BinaryIO

from profedit import __version__
from profedit.errors import NetworkError
from profedit.notes import Notes

if TYPE_CHECKING:
    import urllib3

ATTEMPTS = 4
RETRY_PAUSE = 0.5
"""Seconds before the second attempt; it doubles each time."""
CONNECT_TIMEOUT = 15.0
READ_TIMEOUT = 60.0
POST_TIMEOUT = 300.0
"""A symbol server may have to download and parse debug files before its first byte."""
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


class Web:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def download(self, url: str, into: BinaryIO) -> bool:
        """Write the whole body to a seekable file. False if the server has no such file."""
        return self._transfer("GET", url, None, into)

    def post(self, url: str, body: bytes) -> bytes:
        """Send JSON and return the reply."""
        import io

        reply = io.BytesIO()
        if not self._transfer("POST", url, body, reply):
            raise NetworkError("the server answered 404", "check the URL", file=shown(url))
        return reply.getvalue()

    def _transfer(self, method: str, url: str, body: bytes | None, into: BinaryIO) -> bool:
        from urllib3.exceptions import HTTPError, LocationValueError

        problem = ""
        for attempt in range(ATTEMPTS):
            if attempt:
                self._notes.detail("retry", f"{shown(url)}: {problem}; trying again")
                time.sleep(RETRY_PAUSE * 2 ** (attempt - 1))
            try:
                with _pool(url) as pool, _request(pool, method, url, body) as response:
                    if response.status == 200:
                        self._receive(url, response, into)
                    if response.status in (200, 404):
                        return response.status == 200
                    problem = f"the server answered {response.status} {response.reason}".strip()
                    if response.status not in _PASSING_STATUSES:
                        raise NetworkError(problem, "check the URL", file=shown(url))
            except (LocationValueError, ValueError) as error:
                raise NetworkError("not a usable URL", file=shown(url)) from error
            except HTTPError as error:
                problem = _describe(error)
        remedy = "check the URL and that the server is up"
        raise NetworkError(f"{problem} ({ATTEMPTS} attempts)", remedy, file=shown(url))

    def _receive(self, url: str, response: urllib3.BaseHTTPResponse, into: BinaryIO) -> None:
        from profedit.limits import check_unpacking

        into.seek(0)
        into.truncate()
        with self._notes.progress(shown(url), response.length_remaining) as advance:
            received = 0
            for chunk in response.stream(1 << 18):
                into.write(chunk)
                advance(response.tell() - received)
                received = response.tell()
                if response.headers.get("Content-Encoding"):
                    check_unpacking(received, into.tell(), shown(url))


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def shown(url: str) -> str:
    """The URL without its password or query, which may be secret and would land in CI logs."""
    import re

    return re.sub(r"(?<=://)[^/@]*@", "", re.sub(r"\?.*", "?...", url), count=1)


def _pool(url: str) -> urllib3.PoolManager:
    from urllib.request import getproxies, proxy_bypass

    import urllib3

    parts = urllib3.util.parse_url(url)
    proxy = getproxies().get(parts.scheme or "")
    if not proxy or proxy_bypass(parts.netloc or ""):
        return urllib3.PoolManager()
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    return urllib3.ProxyManager(proxy, proxy_headers=_login(proxy, "proxy_basic_auth"))


def _login(url: str, kind: str) -> dict[str, str]:
    from urllib.parse import unquote

    import urllib3

    auth = urllib3.util.parse_url(url).auth
    return urllib3.make_headers(**{kind: unquote(auth)}) if auth else {}  # type: ignore[arg-type]


def _request(
    pool: urllib3.PoolManager, method: str, url: str, body: bytes | None
) -> urllib3.BaseHTTPResponse:
    import urllib3

    headers = {"User-Agent": f"profedit/{__version__}", "Accept-Encoding": "gzip"}
    if body is not None:
        headers["Content-Type"] = "application/json"
    return pool.request(
        method,
        url,
        body=body,
        headers=headers | _login(url, "basic_auth"),
        preload_content=False,
        timeout=urllib3.Timeout(
            connect=CONNECT_TIMEOUT, read=READ_TIMEOUT if body is None else POST_TIMEOUT
        ),
        # urllib3 cannot repeat a request whose body broke off, so the caller counts attempts.
        retries=urllib3.Retry(
            None, connect=0, read=0, other=0, redirect=10, respect_retry_after_header=False
        ),
    )


def _describe(error: Exception) -> str:
    from urllib3 import exceptions

    cause = getattr(error, "reason", None) or error
    for kind, words in (
        (exceptions.NameResolutionError, "the host name is not known"),
        (exceptions.NewConnectionError, "could not connect"),
        (exceptions.ProxyError, "could not connect through the proxy"),
        (exceptions.TimeoutError, "the server took too long"),
        (exceptions.ProtocolError, "the reply was cut off"),
    ):
        if isinstance(cause, kind):
            return words
    return str(cause)
