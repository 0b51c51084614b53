"""Providers and judges, as models that are safe to store."""

from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from promptgauge.files.layout import PROVIDER, described
from promptgauge.files.private_models import stored_model
from promptgauge.files.problems import Fault
from promptgauge.files.reading import Reading, listed, name_of, shaped
from promptgauge.files.references import Folder, is_file, is_script
from promptgauge.files.yaml import place_of
from promptgauge.model.errors import SetupError
from promptgauge.model.secrets import masked
from promptgauge.model.variant import OWN_SERVER, Model, distinct


class PlacedProvider(NamedTuple):
    model: Model
    place: str
    prompts: list[Any] | None = None
    delay_ms: int = 0


def read_providers(
    given: Any, place: str, folder: Folder, reading: Reading, *, sure: bool = True
) -> list[PlacedProvider]:
    """An entry that repeats another is dropped. Unless it is `sure` to be called, it need have no key."""
    providers: list[PlacedProvider] = []
    for n, entry in enumerate(listed(given)):
        where = place_of(given, n, place)
        with reading.problems.at(where):
            for each in _entries(entry, folder):
                provider = _provider(each, place_of(each, "id", where), folder, reading)
                _check(provider, reading, sure)
                if not any((provider.model, provider.prompts) == (other.model, other.prompts) for other in providers):
                    providers.append(provider)
    # A recording knows a server of the user's own by its label.
    labelled = [provider.model for provider in providers if provider.model.label]
    for model, label in zip(labelled, distinct(model.name for model in labelled), strict=True):
        if model.binding or model.config.keys() & OWN_SERVER:
            model.label = label
    return providers


def read_judges(given: Any, place: str, folder: Folder, reading: Reading) -> dict[str, Model]:
    """By the work that each is for: `text` or `embedding`. The run asks for the keys of those that a check uses."""
    if isinstance(given, dict) and given and given.keys() <= {"text", "embedding"}:
        return {
            work: provider.model
            for work, entry in given.items()
            for provider in read_providers(entry, place_of(given, work, place), folder, reading, sure=False)
        }
    models = (provider.model for provider in read_providers(given, place, folder, reading, sure=False))
    return {"embedding" if "embed" in model.id else "text": model for model in models}


def _entries(entry: Any, folder: Folder) -> list[Any]:
    if is_file(entry) and not is_script(entry):
        return [each for path in folder.paths(entry) for each in listed(folder.document(path))]
    return [entry]


def _provider(entry: Any, place: str, folder: Folder, reading: Reading) -> PlacedProvider:
    fields = _fields(entry, place, reading)
    config = {name: _with_files(value, folder) for name, value in fields.get("config", {}).items()}
    label = fields.get("label")
    if callable(fields["id"]):
        model_id = f"function:{name_of(fields['id'])}"
        model = shaped(Model, id=model_id, label=None if label is None else masked(str(label)), config=masked(config))
        model.binding = reading.bind(model_id, fields["id"])
    else:
        model = stored_model(str(fields["id"]).strip(), label, config, folder, reading)
    model.transform = folder.transform(fields["transform"]) if "transform" in fields else None
    return PlacedProvider(model, place, fields.get("prompts"), fields.get("delay", 0))


def _check(provider: PlacedProvider, reading: Reading, sure: bool) -> None:
    if reading.check_model and reading.local and (key := f"{sure} {provider.model!r}") not in reading.checked_models:
        with reading.problems.at(provider.place):
            with nullcontext() if sure else suppress(SetupError):
                reading.check_model(provider.model, reading.local)
            reading.checked_models.add(key)


def _fields(entry: Any, place: str, reading: Reading) -> dict[str, Any]:
    if isinstance(entry, str) or callable(entry):
        return {"id": entry}
    if not isinstance(entry, dict):
        raise Fault(f"a provider must be an id or a mapping, not {described(entry)}")
    if len(entry) == 1 and not entry.keys() & PROVIDER.keys:
        ((model_id, settings),) = entry.items()
        if isinstance(settings, dict | None):
            fields = PROVIDER.read(settings or {}, place, reading.problems)
            return {**({"label": fields["id"]} if "id" in fields else {}), **fields, "id": model_id}
    fields = PROVIDER.read(entry, place, reading.problems)
    if isinstance(fields.get("id"), dict | None):
        raise Fault("a provider needs an 'id', such as openai:gpt-4o-mini")
    return fields


def _with_files(value: Any, folder: Folder) -> Any:
    if isinstance(value, dict):
        return {key: _with_files(entry, folder) for key, entry in value.items()}
    if isinstance(value, list):
        return [_with_files(entry, folder) for entry in value]
    if not is_file(value):
        return value
    return folder.script(value) if is_script(value) else folder.value(value)
