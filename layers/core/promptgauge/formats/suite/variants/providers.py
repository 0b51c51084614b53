"""Providers and judges, as models that are safe to store."""

import re
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from promptgauge.formats.problems import Fault, described, place_of, shaped
from promptgauge.formats.suite.syntax.context import ParseContext, name_of
from promptgauge.formats.suite.syntax.layout import PROVIDER, listed
from promptgauge.formats.suite.syntax.references import Folder, is_file, is_script
from promptgauge.formats.suite.variants.private import stored_model
from promptgauge.formats.suite.variants.settings import names_no_judge, need_variables, provider_settings
from promptgauge.model.errors import SetupError
from promptgauge.model.inputs.variant import OWN_SERVER, Model, distinct
from promptgauge.model.secrets import masked

# Not an address, a program or a template, so it has no private part.
_BARE_NAME = re.compile(r"(?!exec:|python:|.*://)[\w.:/-]+")


class PlacedProvider(NamedTuple):
    model: Model
    place: str
    prompts: list[Any] | None = None
    delay_ms: int = 0
    # A test's own, which runs no other test.
    only_when_named: bool = False


def read_providers(
    given: Any, place: str, folder: Folder, parsing: ParseContext, *, sure: bool = True
) -> list[PlacedProvider]:
    """An entry that repeats another is dropped. Unless it is `sure` to be called, it need have no key."""
    providers: list[PlacedProvider] = []
    for n, entry in enumerate(listed(given)):
        where = place_of(given, n, place)
        with parsing.problems.at(where):
            in_files = is_file(entry) and not is_script(entry)
            for each in _entries_in(entry, folder) if in_files else [entry]:
                provider = _provider(each, place_of(each, "id", where), folder, parsing)
                _check(provider, parsing, sure)
                if sure:
                    need_variables(provider.model.config, provider.place, parsing, provider.model.id)
                if not any((provider.model, provider.prompts) == (other.model, other.prompts) for other in providers):
                    providers.append(provider)
    # A recording knows a server of the user's own by its label.
    labelled = [provider.model for provider in providers if provider.model.label]
    for model, label in zip(labelled, distinct(model.name for model in labelled), strict=True):
        if model.binding or model.config.keys() & OWN_SERVER:
            model.label = label
    return providers


def read_judges(given: Any, place: str, folder: Folder, parsing: ParseContext) -> dict[str, Model]:
    """By the work that each is for: `text` or `embedding`. The run asks for the keys of those that a check uses."""
    if names_no_judge(given):
        parsing.problems.ignore(place, "config", "a judge with no 'id'")
        return {}
    if isinstance(given, dict) and given and given.keys() <= {"text", "embedding"}:
        return {
            work: provider.model
            for work, entry in given.items()
            for provider in read_providers(entry, place_of(given, work, place), folder, parsing, sure=False)
        }
    models = (provider.model for provider in read_providers(given, place, folder, parsing, sure=False))
    return {"embedding" if "embed" in model.id else "text": model for model in models}


def _entries_in(reference: str, folder: Folder) -> list[Any]:
    return [each for path in folder.paths(reference) for each in listed(folder.document(path))]


def _provider(entry: Any, place: str, folder: Folder, parsing: ParseContext) -> PlacedProvider:
    fields: dict[str, Any] = (
        {"id": entry} if isinstance(entry, str) or callable(entry) else _fields(entry, place, parsing)
    )
    config = provider_settings(fields["id"], fields.get("config", {}), place, folder, parsing)
    label = fields.get("label")
    if callable(fields["id"]):
        model_id = f"function:{name_of(fields['id'])}"
        model = shaped(Model, id=model_id, label=None if label is None else masked(str(label)), config=masked(config))
        model.binding = parsing.bind(model_id, fields["id"])
    elif label is None and not config and _BARE_NAME.fullmatch(fields["id"]):
        model = shaped(Model, id=fields["id"])
    else:
        model = stored_model(str(fields["id"]).strip(), label, config, folder, parsing)
    model.transform = folder.transform(fields["transform"]) if "transform" in fields else None
    return PlacedProvider(model, place, fields.get("prompts"), fields.get("delay", 0))


def _check(provider: PlacedProvider, parsing: ParseContext, sure: bool) -> None:
    if parsing.check_model and parsing.local and (key := f"{sure} {provider.model!r}") not in parsing.checked_models:
        with parsing.problems.at(provider.place):
            with nullcontext() if sure else suppress(SetupError):
                parsing.check_model(provider.model, parsing.local)
            parsing.checked_models.add(key)


def _fields(entry: Any, place: str, parsing: ParseContext) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise Fault(f"a provider must be an id or a mapping, not {described(entry)}")
    if len(entry) == 1 and not entry.keys() & PROVIDER.keys:
        ((model_id, settings),) = entry.items()
        if isinstance(settings, dict | None):
            fields = PROVIDER.read(settings or {}, place, parsing.problems)
            return {**({"label": fields["id"]} if "id" in fields else {}), **fields, "id": model_id}
    fields = PROVIDER.read(entry, place, parsing.problems)
    if isinstance(fields.get("id"), dict | None):
        raise Fault("a provider needs an 'id', such as openai:gpt-4o-mini")
    return fields
