"""The vendors, and how a model id names one."""

import re
from typing import Literal, NamedTuple
from urllib.parse import quote

from promptgauge.model.errors import InvalidInput
from promptgauge.model.wording import closest

Api = Literal["chat", "responses", "embeddings"]


class Vendor(NamedTuple):
    address: str
    # Where several variables are listed, the first that is set wins.
    key_variables: tuple[str, ...]
    address_variables: tuple[str, ...]
    # Its id in genai-prices.
    price_list: str | None = None
    # Hosts that belong to it, beside that of `address`.
    domains: tuple[str, ...] = ()
    # Added to an address that is given as a bare host.
    path: str = ""
    # The adapter in `protocols/`. With none, each call gets the one of OpenAI's two that it needs.
    protocol: str | None = "chat"


def _usual(address: str, stem: str, price_list: str | None = None, path: str = "") -> Vendor:
    return Vendor(address, (f"{stem}_API_KEY",), (f"{stem}_BASE_URL",), price_list, path=path)


VENDORS = {
    "openrouter": _usual("https://openrouter.ai/api/v1", "OPENROUTER", "openrouter"),
    "openai": Vendor(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        ("OPENAI_BASE_URL", "OPENAI_API_BASE_URL"),
        "openai",
        (".api.openai.com",),
        protocol=None,
    ),
    "anthropic": _usual("https://api.anthropic.com/v1", "ANTHROPIC", "anthropic", "/v1")._replace(protocol="messages"),
    "google": Vendor(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        ("GEMINI_BASE_URL", "GOOGLE_BASE_URL"),
        "google",
        path="/v1beta/openai",
    ),
    "azure": Vendor(
        "",
        ("AZURE_OPENAI_API_KEY", "AZURE_API_KEY"),
        ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_BASE_URL", "AZURE_API_BASE_URL", "AZURE_API_HOST"),
        "azure",
        (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"),
        "/openai/v1",
        protocol=None,
    ),
    "bedrock": Vendor(
        "https://bedrock-runtime.{region}.amazonaws.com",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        ("BEDROCK_BASE_URL",),
        "aws",
        protocol="converse",
    ),
    "cerebras": _usual("https://api.cerebras.ai/v1", "CEREBRAS", "cerebras"),
    "deepseek": _usual("https://api.deepseek.com/v1", "DEEPSEEK", "deepseek"),
    "fireworks": _usual("https://api.fireworks.ai/inference/v1", "FIREWORKS", "fireworks"),
    "groq": _usual("https://api.groq.com/openai/v1", "GROQ", "groq"),
    "huggingface": Vendor(
        "https://router.huggingface.co/v1",
        ("HF_TOKEN", "HF_API_TOKEN", "HUGGINGFACE_API_KEY"),
        ("HUGGINGFACE_BASE_URL", "HF_BASE_URL"),
        domains=(".endpoints.huggingface.cloud",),
        path="/v1",
    ),
    "mistral": _usual("https://api.mistral.ai/v1", "MISTRAL", "mistral"),
    "perplexity": _usual("https://api.perplexity.ai/v1", "PERPLEXITY", "perplexity", "/v1")._replace(
        protocol="responses"
    ),
    "togetherai": _usual("https://api.together.xyz/v1", "TOGETHER", "together"),
    "xai": _usual("https://api.x.ai/v1", "XAI", "x-ai"),
    "litellm": _usual("http://localhost:4000/v1", "LITELLM", path="/v1"),
    "llama": _usual("http://localhost:8080/v1", "LLAMA", path="/v1"),
    "localai": _usual("http://localhost:8080/v1", "LOCALAI", path="/v1"),
    "ollama": _usual("http://localhost:11434/v1", "OLLAMA", path="/v1"),
    "vllm": _usual("http://localhost:8000/v1", "VLLM", path="/v1"),
}
_SPELLINGS = {"azureopenai": "azure", "hf": "huggingface", "together": "togetherai"}
_APIS: dict[str, Api] = {
    "chat": "chat",
    "messages": "chat",
    "converse": "chat",
    "completion": "chat",
    "text-generation": "chat",
    "responses": "responses",
    "embedding": "embeddings",
    "embeddings": "embeddings",
}
_OTHER_SERVICES = {
    *("agents", "agent", "assistant", "audio", "chatkit", "codex-sdk", "claude-agent-sdk", "claude-code"),
    *("foundry-agent", "image", "kb", "live", "moderation", "realtime", "transcription", "video"),
    *("feature-extraction", "sentence-similarity", "text-classification", "token-classification"),
}
_OPENROUTER_ID = re.compile(r"~?[\w-][\w.-]*/\S+")
_CONVERSE_ONLY = re.compile(r"anthropic\.|amazon\.(?:nova|titan)")
_MODEL_NAME = re.compile(r"[^\s\x00-\x1f]{1,300}")


class ModelTarget(NamedTuple):
    vendor: str
    api: Api
    name: str

    @property
    def in_path(self) -> str:
        return quote(self.name, safe="")


def parse_id(model_id: str, configured_name: object = None) -> ModelTarget:
    """`configured_name` is the `model` setting, which stands in when the id stops short of a name."""
    prefix, _, name = model_id.partition(":")
    if _OPENROUTER_ID.fullmatch(model_id):
        prefix, name = "openrouter", model_id
    vendor = _SPELLINGS.get(prefix, prefix)
    if vendor not in VENDORS:
        near = closest(prefix, [*VENDORS, "echo", "exec", "python", "codex"])
        hint = f"Did you mean {near!r}? " if near else ""
        raise InvalidInput(
            f"Unknown provider in the model id {model_id!r}. {hint}"
            "Write it as vendor/model (OpenRouter) or as openai:MODEL."
        )
    service, _, rest = name.partition(":")
    if service in _OTHER_SERVICES:
        raise InvalidInput(f"{model_id!r}: '{service}' is not supported; chat, responses and embedding models are.")
    api = _APIS.get(service, "chat")
    name = (rest if service in _APIS else name) or str(configured_name or "")
    if not _MODEL_NAME.fullmatch(name):
        raise InvalidInput(f"The model id {model_id!r} needs a model's name, without spaces: {vendor}:MODEL.")
    return ModelTarget(vendor, api, name)


def protocol_of(model_id: str, target: ModelTarget) -> str | None:
    """The vendor's own, unless the id names another that serves this model."""
    usual = VENDORS[target.vendor].protocol
    if usual == "messages" or (usual == "converse" and _CONVERSE_ONLY.search(target.name)):
        return usual
    if target.api == "chat" and (usual == "responses" or model_id.split(":")[1:2] != ["chat"]):
        return usual
    return target.api
