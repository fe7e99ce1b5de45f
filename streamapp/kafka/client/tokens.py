"""Tokens for SASL/OAUTHBEARER: from an OAuth 2 provider, or from a command of the user's."""

import logging
import re
import shlex
import subprocess
import threading
import time
from collections.abc import Mapping

import msgspec

from streamapp.errors import StreamappError

_URL, _ID, _SECRET, _SCOPE, _EXTENSIONS, _COMMAND, _METHOD = OAUTH_PROPERTIES = tuple(
    f"sasl.oauthbearer.{name}"
    for name in (
        *("token.endpoint.url", "client.id", "client.secret", "scope"),
        *("extensions", "token.command", "method"),
    )
)
_FETCH_TIMEOUT_S = 8
_ASSUMED_LIFE_S = 300
_RETRY_S = 10

log = logging.getLogger(__name__)


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = _ASSUMED_LIFE_S


def check_oauth(security: Mapping[str, str]) -> None:
    given = [name for name in OAUTH_PROPERTIES if name in security]
    if security["sasl.mechanism"] != "OAUTHBEARER":
        if given:
            raise StreamappError(f"{given[0]} is set, but sasl.mechanism is not OAUTHBEARER")
    elif (_COMMAND in given) == all(name in given for name in (_URL, _ID, _SECRET)):
        raise StreamappError(f"OAUTHBEARER needs either {_COMMAND}, or {_URL}, {_ID} and {_SECRET}")
    elif not re.fullmatch(r"([A-Za-z]+=[^,]+(,\s*|$))*", security.get(_EXTENSIONS, "")):
        raise StreamappError(f"{_EXTENSIONS} must be NAME=VALUE pairs with commas between them")


class Tokens:
    """One token serves all the clients of a process, of both libraries, for the first half of its life."""

    def __init__(self, security: Mapping[str, str]) -> None:
        self._security, self._lock = security, threading.Lock()
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0
        pairs = (
            pair.strip().partition("=") for pair in security.get(_EXTENSIONS, "").split(",") if pair.strip()
        )
        self.extensions = {name: value for name, _, value in pairs}

    def current(self) -> tuple[str, float]:
        """The token, and when it expires in epoch seconds."""
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                grant = self._run_command() if _COMMAND in self._security else self._ask_provider()
                self._token = grant.access_token
                self._renew_at, self._expires_at = now + grant.expires_in / 2, now + grant.expires_in
            return self._token, self._expires_at

    def or_the_last(self) -> tuple[str, float]:
        """After a failure the last token is tried, briefly. A client asks again as that time runs out."""
        try:
            return self.current()
        except StreamappError as error:
            log.warning("%s", error)
            return self._token or "none", time.time() + _RETRY_S

    def for_librdkafka(self, _config: str) -> tuple[str, float, str, dict[str, str]]:
        return *self.or_the_last(), "streamapp", self.extensions

    def _ask_provider(self) -> _Grant:
        import httpx

        form = {"grant_type": "client_credentials"}
        form |= {"scope": self._security[_SCOPE]} if _SCOPE in self._security else {}
        login = self._security[_ID], self._security[_SECRET]
        try:
            answer = httpx.post(self._security[_URL], data=form, auth=login, timeout=_FETCH_TIMEOUT_S)
            if answer.is_success:
                return msgspec.json.decode(answer.content, type=_Grant, strict=False)
            problem = f"it answered {answer.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL, msgspec.DecodeError) as error:
            problem = str(error) or type(error).__name__
        raise StreamappError(f"no token from {_URL}: {problem}")

    def _run_command(self) -> _Grant:
        try:
            words = shlex.split(self._security[_COMMAND])
            done = subprocess.run(words, stdout=subprocess.PIPE, text=True, timeout=_FETCH_TIMEOUT_S)
        except (OSError, ValueError, IndexError, subprocess.TimeoutExpired) as error:
            # Its own text would quote the command, which may hold a secret.
            raise StreamappError(f"no token from {_COMMAND}: {type(error).__name__}") from None
        if done.returncode or len(done.stdout.split()) != 1:
            raise StreamappError(f"no token from {_COMMAND}: it must print the token alone, and exit with 0")
        return _Grant(done.stdout.strip())
