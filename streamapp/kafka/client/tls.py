"""TLS for the client library that is written in Python, made to agree with librdkafka's."""

import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from streamapp.errors import StreamappError
from streamapp.kafka.client.settings import KafkaSettings

_KAFKA_PORT = 9092


def tls_context(security: Mapping[str, str]) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=security.get("ssl.ca.location"))
    # From 3.13 on, Python refuses a private CA without keyUsage, which librdkafka and Java accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificate := security.get("ssl.certificate.location"):
        key, password = security.get("ssl.key.location"), security.get("ssl.key.password", "")
        context.load_cert_chain(certificate, key, password)
    return context


def check_tls(settings: KafkaSettings) -> None:
    """aiokafka reports a failed handshake as it does an outage, without the cause. This finds the cause."""
    if "SSL" not in settings.security.get("security.protocol", ""):
        return
    for broker in (urlsplit(f"//{address.strip()}") for address in settings.broker.split(",")):
        with suppress(OSError):
            address = broker.hostname, broker.port or _KAFKA_PORT
            with socket.create_connection(address, settings.answer_ms / 1000) as plain:
                try:
                    tls_context(settings.security).wrap_socket(plain, server_hostname=broker.hostname).close()
                except ssl.SSLEOFError:
                    continue
                except ssl.SSLError as error:
                    cause = getattr(error, "verify_message", None) or error.reason or error
                    raise StreamappError(f"no TLS connection to Kafka at {broker.netloc}: {cause}") from None
            return
