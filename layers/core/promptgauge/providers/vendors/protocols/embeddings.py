"""Embeddings: OpenAI's protocol, and that of Amazon's Titan, which takes one text a call."""

from collections.abc import Iterator
from functools import partial

from promptgauge.providers.vendors.endpoint import Endpoint
from promptgauge.providers.vendors.protocols.protocol import Body, Exchange
from promptgauge.providers.vendors.replies import TokenUsage, usage_of, vectors_of

Vectors = list[list[float]]


def embedding_requests(endpoint: Endpoint, body: Body) -> Iterator[tuple[Exchange[Vectors], Body, list[str]]]:
    """`body` is in OpenAI's form. Each request comes with the texts that it holds."""
    if endpoint.protocol != "converse":
        yield Exchange(_path, partial(vectors_of, wanted=len(body["input"]))), body, body["input"]
        return
    from promptgauge.providers.vendors.protocols.converse import bedrock_failure

    rest = {name: value for name, value in body.items() if name not in ("model", "input")}
    for text in body["input"]:
        yield Exchange(_titan_path, _titan_vector, _titan_usage, bedrock_failure), {"inputText": text, **rest}, [text]


def _path(_: Endpoint) -> str:
    return "embeddings"


def _titan_path(endpoint: Endpoint) -> str:
    return f"model/{endpoint.target.in_path}/invoke"


def _titan_vector(data: Body) -> Vectors:
    return vectors_of({"data": [data]}, 1)


def _titan_usage(data: Body) -> TokenUsage:
    return usage_of({"usage": {"input_tokens": data.get("inputTextTokenCount"), "output_tokens": 0}})
