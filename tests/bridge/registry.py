"""As much of a Schema Registry's REST API as Confluent's own serializers need."""

import json
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from tests.sources.server import serving


class Registry:
    def __init__(self):
        self.schemas = []
        self.outage = None
        """A status to answer everything with."""

    def answer(self, request):
        if self.outage:
            return self.outage, {}, b""
        found = None
        match [unquote(part) for part in urlsplit(request.path).path.split("/")[1:]]:
            case ["subjects", subject, *_] if request.body:
                found = next((one for one in self.schemas if one["subject"] == subject), None)
                if found is None:
                    found = json.loads(request.body) | {
                        "subject": subject,
                        "version": 1,
                        "id": len(self.schemas) + 1,
                    }
                    self.schemas.append(found)
            case ["subjects", subject, "versions", "1"]:
                found = next(one for one in self.schemas if one["subject"] == subject)
                if found.get("deleted") and "deleted=true" not in request.path:
                    return 404, {}, b'{"error_code": 40401, "message": "Subject not found"}'
            case ["schemas", "ids", number]:
                if not 0 < int(number) <= len(self.schemas):
                    return 404, {}, b'{"error_code": 40403, "message": "Schema not found"}'
                found = self.schemas[int(number) - 1]
        if found is None:
            return 404, {}, b'{"error_code": 404, "message": "HTTP 404 Not Found"}'
        if (
            found.get("schemaType") == "PROTOBUF"
            and not request.body
            and "format=serialized" not in request.path
        ):
            found = found | {"schema": 'syntax = "proto3";'}
        return 200, {}, json.dumps(found).encode()


@contextmanager
def running_registry():
    registry = Registry()
    with serving(registry.answer) as (registry.url, registry.requests):
        yield registry
