"""Hands one notice to a webhook, or through Apprise to chat and email."""

import logging
import re
from collections.abc import Callable, Mapping
from functools import partial

import httpx
import msgspec
from apprise import Apprise, NotifyFormat, NotifyType

from streamapp.errors import StreamappError
from streamapp.notify.rules import ReceiverSettings
from streamapp.notify.watching import Notice

TIMEOUT_S = 15

Send = Callable[[Notice], str | None]
"""Returns why the notice was not taken, in words that hold no part of the address."""


def open_receiver(name: str, settings: ReceiverSettings, environment: Mapping[str, str]) -> Send:
    def secret(variable: str) -> str:
        if not (value := environment.get(variable, "").strip()):
            raise StreamappError(f"the receiver {name} needs the environment variable {variable}")
        return value

    url, wrong = secret(settings.url_variable), f"the receiver {name}: {settings.url_variable} does not hold"
    if settings.kind == "apprise":
        # Its warnings quote addresses and servers' answers.
        logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)
        service = Apprise()
        if not service.add(url) or len(service) != 1:
            raise StreamappError(f"{wrong} one URL that Apprise knows")
        return partial(_through_apprise, service)
    if not re.fullmatch(r"https?://[^/\s]\S*", url):
        raise StreamappError(f"{wrong} an http or https URL")
    headers = {"Content-Type": "application/json"}
    if settings.token_variable:
        if not re.fullmatch(r"[!-~]+", token := secret(settings.token_variable)):
            raise StreamappError(
                f"the receiver {name}: {settings.token_variable} must be ASCII without spaces"
            )
        headers["Authorization"] = f"Bearer {token}"
    return partial(_to_webhook, url, headers)


def inert(text: str) -> str:
    """One line, in which a zero-width space keeps chat services from seeing mentions and links.

    >>> inert("@all\\n<!here>").replace("\\u200b", "|")
    '@|all <|!here>'
    """
    return re.sub(r"([@<]|\](?=\())", "\\1\u200b", re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text))


def _to_webhook(url: str, headers: Mapping[str, str], notice: Notice) -> str | None:
    headers = {**headers, "Idempotency-Key": notice.id}
    try:
        with httpx.stream(
            "POST", url, content=msgspec.json.encode(notice), headers=headers, timeout=TIMEOUT_S
        ) as answer:
            return None if answer.is_success else f"it answered {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return type(error).__name__


def _through_apprise(service: Apprise, notice: Notice) -> str | None:
    body = "\n".join(filter(None, [inert(notice.text), notice.link, f"Message {notice.id}"]))
    mood = NotifyType.WARNING if notice.phase == "start" else NotifyType.SUCCESS
    taken = service.notify(body, inert(notice.title), mood, body_format=NotifyFormat.TEXT)
    return None if taken else "the service could not be reached, or refused"
