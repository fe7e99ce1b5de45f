import pytest

from streamapp.errors import StreamappError
from streamapp.notify.receivers import open_receiver
from streamapp.notify.rules import ReceiverSettings, Rule
from streamapp.notify.watching import Watch
from tests.kafka.broker import free_port
from tests.notify.records import PACK, episode
from tests.notify.servers import mail_server, mail_url, webhook

ODD = "<b>Quay</b> @everyone <!channel> [a](b)\r\nBcc: other"
[NOTICE] = Watch(PACK, "mine", Rule(on="episodes", to=("desk",)), "http://localhost", {}).notices(
    [episode(0, summary=ODD)]
)


def receiver(kind, url, **settings):
    return open_receiver(
        "desk", ReceiverSettings(kind=kind, url_variable="URL", **settings), {"URL": url, "TOKEN": "t0k"}
    )


def test_a_webhook_gets_the_text_as_it_is_with_an_id_and_the_token():
    with webhook() as hook:
        assert receiver("webhook", hook.url, token_variable="TOKEN")(NOTICE) is None
    assert hook.taken[0]["text"] == ODD
    assert (hook.headers[0]["Idempotency-Key"], hook.headers[0]["Authorization"]) == (NOTICE.id, "Bearer t0k")


@pytest.mark.parametrize("status", [302, 404, 429, 503])
def test_only_success_counts_as_delivered(status):
    with webhook() as hook:
        hook.status = status
        assert receiver("webhook", hook.url)(NOTICE) == f"it answered {status}"


def test_text_stays_text_in_a_mail():
    with mail_server() as server:
        assert receiver("apprise", server.url)(NOTICE) is None
    [mail] = server.mails
    assert (mail["Subject"], mail["Bcc"]) == (NOTICE.title, None)
    body = mail.get_body(("html", "plain")).get_content()
    assert "Quay" in body
    assert NOTICE.id in body
    assert not any(live in body for live in ("<b>", "@everyone", "<!channel>", "](b)"))


def test_a_receiver_that_is_down_is_a_problem_that_tells_no_secret(caplog):
    port = free_port()
    assert receiver("webhook", f"http://127.0.0.1:{port}/s3cret")(NOTICE) == "ConnectError"
    assert "could not be reached" in receiver("apprise", mail_url(port))(NOTICE)
    assert str(port) not in caplog.text


@pytest.mark.parametrize(
    ("kind", "url"), [("webhook", ""), ("webhook", "s3cret"), ("apprise", "nothing://s3cret")]
)
def test_a_wrong_address_is_refused_at_the_start_and_not_repeated(kind, url, caplog):
    with pytest.raises(StreamappError, match="URL") as refusal:
        receiver(kind, url)
    assert "s3cret" not in f"{refusal.value} {caplog.text}"
