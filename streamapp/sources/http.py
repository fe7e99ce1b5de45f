"""GET requests with limits, which keep secrets out of messages and away from other hosts."""

import re
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from typing import NamedTuple, Self

import httpx

from streamapp.errors import StreamappError

TIMEOUT_S = 30
MAX_REDIRECTS = 5
MAX_RETRY_AFTER_S = 86_400
# A server that trickles must not hold a request for ever.
MIN_BYTES_PER_S = 4096

_VALIDATORS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class HttpError(StreamappError):
    def __init__(
        self, message: str, status: int = 0, retry_after_s: float | None = None, body: bytes = b""
    ) -> None:
        """A status of 0 means that there was no proper answer."""
        super().__init__(message)
        self.status, self.retry_after_s, self.body = status, retry_after_s, body


class Response(NamedTuple):
    body: bytes | None
    """None if it has not changed."""
    validators: dict[str, str]
    """Headers that ask for this again only if it has changed."""


def shown(url: str) -> str:
    """Without the parts where keys are put.

    >>> shown("https://me:secret@example.org:8443/trips?key=secret")
    'https://example.org:8443/trips'
    """
    parsed = _parse(url)
    return f"{parsed.scheme}://{parsed.netloc.decode()}{parsed.path}"


class Web:
    def __init__(self, secrets: Mapping[str, str] = {}) -> None:
        """`secrets` are headers for the very scheme, host and port that is asked, and for no other."""
        for name, value in secrets.items():
            if not (re.fullmatch(r"[A-Za-z0-9_-]+", name) and re.fullmatch(r"[!-~]([ -~]*[!-~])?", value)):
                raise StreamappError("a header's name and its key must be plain ASCII on one line")
        self._secrets = dict(secrets)
        self._client = httpx.Client(timeout=TIMEOUT_S, headers={"User-Agent": "streamapp"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def get(
        self,
        url: str,
        limit: int,
        headers: Mapping[str, str] = {},
        progress: Callable[[float], None] = lambda _: None,
    ) -> Response:
        first = target = _parse(url)
        try:
            for _ in range(MAX_REDIRECTS + 1):
                same = (target.scheme, target.host, target.port) == (first.scheme, first.host, first.port)
                with self._client.stream(
                    "GET", target, headers={**headers, **(self._secrets if same else {})}
                ) as response:
                    if not response.has_redirect_location:
                        return _answer(shown(url), response, limit, progress)
                    target = target.join(response.headers["location"])
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # Other errors may quote the request or a redirect.
            reason = error if isinstance(error, httpx.NetworkError) and str(error) else type(error).__name__
            raise HttpError(f"cannot read {shown(url)}: {reason}") from None
        raise HttpError(f"{shown(url)} redirects more than {MAX_REDIRECTS} times")


def _parse(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise StreamappError("a URL must look like https://HOST/PATH")
    return parsed


def _answer(name: str, response: httpx.Response, limit: int, progress: Callable[[float], None]) -> Response:
    status = response.status_code
    if status == 304:
        return Response(None, {})
    if status != 200:
        message = f"{name} answered {status} {responses.get(status, '')}".strip()
        advice = "; check the key or login" if status in (401, 403) else ""
        wait = _retry_after(response.headers.get("retry-after", ""))
        raise HttpError(message + advice, status, wait, next(response.iter_bytes(4096), b""))
    length = response.headers.get("content-length", "")
    size, body, started = int(length) if length.isdecimal() else 0, bytearray(), time.monotonic()
    for chunk in response.iter_bytes():
        body += chunk
        if max(size, len(body)) > limit:
            raise HttpError(f"{name} is over {limit:,} bytes")
        if time.monotonic() - started > TIMEOUT_S + len(body) / MIN_BYTES_PER_S:
            raise HttpError(f"{name} answers too slowly")
        progress(response.num_bytes_downloaded / size if size else 0)
    given = {ask: response.headers.get(name, "") for name, ask in _VALIDATORS.items()}
    return Response(bytes(body), {ask: value for ask, value in given.items() if value and value.isascii()})


def _retry_after(text: str) -> float | None:
    """Seconds, or a date."""
    if text.isdecimal():
        return min(float(text), MAX_RETRY_AFTER_S)
    try:
        date = parsedate_tz(text)
        return min(max(mktime_tz(date) - time.time(), 0), MAX_RETRY_AFTER_S) if date else None
    except (ValueError, OverflowError):
        return None
