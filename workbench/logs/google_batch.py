"""The batch output of the Gemini API and of Vertex AI."""

from workbench.core.values import value_at
from workbench.logs import gemini
from workbench.logs.bodies import read_request, require_body
from workbench.logs.calls import Call, LogFormat, Record, failed, parsed


def _read_gemini(record: Record) -> Call | None:
    response = parsed(record.get("response"))
    error = record.get("error") or record.get("status")
    if not response and value_at(error, "message"):
        raise failed(error)
    if not isinstance(response, dict) or (call := gemini.RESPONSE.read(response)) is None:
        return None
    call.id = record["key"]
    return call.with_defaults(request=read_request(record.get("request")))


def _read_vertex(record: Record) -> Call | None:
    response = parsed(record.get("response"))
    if "processed_time" not in record and not value_at(parsed(record["request"]), "contents"):
        return None  # Other logs have columns named request and status too.
    if record["status"] and not response:
        raise failed(record["status"])
    call = require_body(response)
    call.id = record.get("key") or call.id
    return call.with_defaults(time=record.get("processed_time"), request=read_request(record.get("request")))


GEMINI = LogFormat("Gemini batch output", ("key response", "key error", "key status"), _read_gemini)
VERTEX = LogFormat("Vertex AI batch output", ("processed_time status", "request status"), _read_vertex)
