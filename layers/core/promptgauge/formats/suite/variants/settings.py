"""Model settings, as a provider, a prompt or a test's options give them."""

import re
from typing import Any

from promptgauge.formats.problems import Fault, place_of
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.syntax.references import Folder, is_file, is_script
from promptgauge.model.secrets import is_private
from promptgauge.templates.prompts import texts_in
from promptgauge.templates.settings import templates_in

_OWN_CODE = re.compile(r"echo$|exec:|file://|python:|codex\b|https?(://|$)")
# promptfoo reads none of these in a vendor's config. The id names the model, and the usual variable holds the key.
_IGNORED = {"deployment", "deploymentName", "deployment_name", "apiKeyEnv", "apiKeyEnvVar", "api_key_env"}
_IGNORED |= {"maxConcurrency", "delay"}
_NOTES = {"description", "name", "label", "comment", "notes"}
_SERVICE = re.compile(r"https?(://|$)")
# Nor these in a service's.
_WAITING = re.compile(r"timeout|^retr(y|ies)|delay|concurren", re.IGNORECASE)


def provider_settings(
    model_id: object, given: dict[str, Any], place: str, folder: Folder, parsing: ParseContext
) -> Any:
    ignored = [name for name in given if isinstance(model_id, str) and _is_ignored(str(name), model_id, given)]
    for name in ignored:
        parsing.problems.ignore(place_of(given, name, place), name, "a provider's config")
    kept = {name: value for name, value in given.items() if name not in ignored}
    if not isinstance(model_id, str) or _OWN_CODE.match(model_id):
        return folder.with_files(kept)
    return _read(kept, place, folder, parsing)


def _is_ignored(name: str, model_id: str, config: dict[str, Any]) -> bool:
    if _SERVICE.match(model_id):
        return name in _NOTES or bool(_WAITING.search(name))
    # To another address, the usual key would go in place of the one that was meant.
    misdirects = "key" in name.lower() and config.get("apiBaseUrl")
    return name in _NOTES | _IGNORED and not (misdirects or _OWN_CODE.match(model_id))


def names_no_judge(given: Any) -> bool:
    """Whether it only says how long to wait for a judge that it does not name."""
    config = given.get("config") if isinstance(given, dict) and len(given) == 1 else None
    return isinstance(config, dict) and all(_WAITING.search(str(name)) for name in config)


def stored_settings(given: dict[str, Any], whose: str, place: str, folder: Folder, parsing: ParseContext) -> Any:
    """Those of a prompt or a test."""
    settings = _read(given, place, folder, parsing)
    for name, value in settings.items():
        if is_private(name, value):
            raise Fault(f"{whose} is stored with the run, so put {name!r} in the provider's config")
    return settings


def _read(given: dict[str, Any], place: str, folder: Folder, parsing: ParseContext) -> dict[str, Any]:
    settings: dict[str, Any] = folder.with_files(given)
    for name in ("tools", "functions", "response_format"):
        if is_file(settings.get(name)):  # any file that is left is a script
            if folder.is_data:
                raise Fault(f"a dataset's row may not take {name!r} from a script")
            from promptgauge.sandbox.blocking import run_script

            settings[name] = run_script(settings[name], f"get_{name}", [], parsing.local)
    return settings


def need_variables(settings: dict[str, Any], place: str, parsing: ParseContext, model_id: str = "") -> None:
    if settings and not _OWN_CODE.match(model_id) and not model_id.startswith("function:"):
        parsing.is_template(templates_in(settings), place, sees_env=False)


def case_settings(given: dict[str, Any], place: str, folder: Folder, parsing: ParseContext) -> Any:
    """A test may come from a dataset or the API, so it may only shape the reply, and sees no environment."""
    from promptgauge.providers.settings import check_types, local_settings, standardise

    if any(is_file(text) and is_script(text) for text in texts_in(folder.with_files(given))):
        raise Fault("a test's settings cannot come from a script; name it in the provider's config")
    settings = stored_settings(given, "a test's options", place, folder, parsing)
    check_types("a test's options", standardise(settings))
    if refused := local_settings(standardise(settings)):
        raise Fault(f"a test may not set {refused[0]!r}; put it in the provider's config")
    parsing.is_template(templates_in(settings), place, sees_env=False)
    return settings
