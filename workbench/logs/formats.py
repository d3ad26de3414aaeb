"""The list of log formats. To add one, write a module that defines a `LogFormat`, and list it here."""

from workbench.logs import (
    anthropic,
    bedrock,
    google_batch,
    inspect_ai,
    langfuse,
    langsmith,
    litellm,
    openai,
    openinference,
    otel_genai,
    promptfoo,
)
from workbench.logs.bodies import BODY_FORMATS

TRACING_FORMATS = (langfuse.FORMAT, langsmith.FORMAT, litellm.FORMAT)
# They are tried in order, so the formats that wrap a response come before the responses themselves.
FORMATS = (
    *TRACING_FORMATS,
    inspect_ai.FORMAT,
    bedrock.INVOCATIONS,
    bedrock.BATCH,
    google_batch.VERTEX,
    google_batch.GEMINI,
    anthropic.BATCH,
    openai.BATCH,
    promptfoo.FORMAT,
    bedrock.TITAN,
    *BODY_FORMATS,
)
# The last three are tried only on a row that has no column with a usual name for a reply.
ALL_FORMATS = (*FORMATS, openinference.FORMAT, otel_genai.FORMAT, openai.FINE_TUNING)
