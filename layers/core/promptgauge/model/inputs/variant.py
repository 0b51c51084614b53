"""Prompts, models, and the variants that pair them."""

from collections.abc import Iterable
from itertools import count, product
from typing import Annotated, Any, NamedTuple

from pydantic import Field, StringConstraints

from promptgauge.model.shape import Shape

Message = dict[str, Any]
# As a request names a model.
ModelId = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
# Stands for the embedding model that the keys at hand choose, which only `providers` can tell.
DEFAULT_EMBEDDER = "default-embedder"
# With any of these settings, one model id may stand for different models.
OWN_SERVER = ("apiBaseUrl", "apiHost", "headers", "apiKey", "apiKeyEnvar", "organization")


class Model(Shape):
    """Safe to store: settings that may hold a secret are in `LocalAccess.bound`, under `binding`."""

    id: str
    label: str | None = None
    config: dict[str, Any] = Field(default_factory=dict)
    transform: str | None = None
    binding: str | None = None

    @property
    def name(self) -> str:
        return self.label or self.id.removeprefix("function:")


class Private(NamedTuple):
    """The part of a model that is never stored."""

    settings: dict[str, Any]
    # The id with its secrets, if it has any.
    id: str | None = None
    # Tells this model from others in a recording, whatever its secrets are today.
    identity: str = ""
    # Each text that came from the environment, with the tag that it was written as.
    from_env: tuple[tuple[str, str], ...] = ()
    # Why it cannot be called. It can still be validated and replayed.
    lacks: str | None = None
    # The model as 0.1.0 stored and recorded it, if that differs.
    former: Model | None = None

    def __repr__(self) -> str:
        return "Private(…)"


class Prompt(Shape):
    """One of `template`, `messages` (whose strings are templates) and `function` (a script reference)."""

    label: str | None = None
    template: str | None = None
    messages: list[Message] | None = None
    function: str | None = None
    system: str | None = None
    # Model settings that go with this prompt, over the model's own.
    config: dict[str, Any] = Field(default_factory=dict)

    @property
    def title(self) -> str:
        return self.label or (self.template or self.function or str(self.messages))[:200]


class Variant(Shape):
    name: str
    prompt: Prompt
    model: Model


def variants_of(prompts: list[Prompt], models: list[Model]) -> list[Variant]:
    """Every prompt with every model.

    Runs are paired by variant name, so a name holds only what tells its variant from the others in the run, and never
    a prompt's text: the prompt or model under test can then change from one run to the next.
    """
    prompt_names = distinct(prompt.label or f"prompt {n}" for n, prompt in enumerate(prompts, 1))
    model_names = distinct(model.name for model in models)
    form = "{model}" if len(prompts) == 1 else "{prompt}" if len(models) == 1 else "{prompt} · {model}"
    names = distinct(form.format(prompt=prompt, model=model) for prompt, model in product(prompt_names, model_names))
    pairs = zip(names, product(prompts, models), strict=True)
    return [Variant(name=name, prompt=prompt, model=model) for name, (prompt, model) in pairs]


def distinct(names: Iterable[str]) -> list[str]:
    """Numbers each name that repeats an earlier one, passing over numbered names that are in use."""
    given = list(names)
    taken = set(given)
    made: dict[str, None] = {}
    for name in given:
        numbered = (f"{name} ({n})" for n in count(2))
        made[next(each for each in numbered if each not in taken and each not in made) if name in made else name] = None
    return list(made)
