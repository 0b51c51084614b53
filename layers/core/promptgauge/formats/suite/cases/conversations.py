"""A test's `turns`, and its simulated user."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from promptgauge.formats.files import parse_yaml
from promptgauge.formats.problems import Fault, described, place_of, shaped
from promptgauge.formats.suite.cases.assertions import DraftCheck, read_checks
from promptgauge.formats.suite.syntax.context import ParseContext, names_env
from promptgauge.formats.suite.syntax.layout import SIMULATED_USER, TURN, as_written
from promptgauge.formats.suite.syntax.references import Folder, is_file
from promptgauge.formats.suite.variants.providers import read_judges
from promptgauge.model.inputs.case import Turn
from promptgauge.model.inputs.simulated_user import MAX_TURNS, SIMULATED_USER_ID, SimulatedUser
from promptgauge.model.inputs.variant import Model
from promptgauge.templates.prompts import fill
from promptgauge.templates.render import as_text


@dataclass(slots=True)
class DraftTurn:
    user: str
    is_template: bool
    checks: list[DraftCheck]


@dataclass(slots=True)
class DraftUser:
    # Fields of `SimulatedUser`, whose texts may be templates.
    texts: dict[str, Any]
    is_template: bool
    max_turns: int
    model: Model | None


def is_conversation_row(row: Mapping[str, Any]) -> bool:
    """Tells a conversation from variables that are only named `turns` or `provider`."""
    turns, provider = row.get("turns"), row.get("provider")
    if (provider.get("id") if isinstance(provider, dict) else provider) == SIMULATED_USER_ID:
        return True
    entries = turns if isinstance(turns, list) else []
    return any(isinstance(turn, dict) and ("assert" in turn or turn.keys() == {"user"}) for turn in entries)


def read_turns(
    given: list[Any], place: str, folder: Folder, parsing: ParseContext, *, templates: bool, sees_env: bool
) -> list[DraftTurn]:
    if not 0 < len(given) <= MAX_TURNS:
        raise Fault(f"'turns' takes from 1 to {MAX_TURNS} turns, not {len(given):,}")
    turns = []
    for n, entry in enumerate(given):
        with parsing.problems.at(where := place_of(given, n, place)):
            turn = {"user": entry} if isinstance(entry, str) else entry
            if not isinstance(turn, dict):
                raise Fault(f"a turn must be a mapping with 'user', not {described(turn)}")
            fields = TURN.read(turn, where, parsing.problems)
            user = as_text(as_written(turn, "user")) if "user" in fields else ""
            if is_file(user) and templates:
                raise Fault(f"a turn is text; make {user[:80]} a variable, and name that in the turn")
            if not user.strip():
                raise Fault(f"turn {n + 1} needs 'user': what the user says")
            if templates and names_env(user):
                raise Fault("a turn is stored, so it may not name env; put that in the prompt or a variable")
            checks = read_checks(fields.get("assert", []), where, folder, parsing, sees_env=sees_env)
            turns.append(DraftTurn(user, templates and parsing.is_template(user, where, sees_env=False), checks))
    return turns


def read_user(given: Any, place: str, folder: Folder, parsing: ParseContext, *, templates: bool) -> DraftUser:
    provider = given if isinstance(given, dict) else {"id": given}
    config = provider.get("config") or {}
    if not isinstance(config, dict) or provider.keys() - {"id", "label", "config"}:
        raise Fault("the simulated user takes its settings as a mapping under 'config'")
    fields = SIMULATED_USER.read(config, place, parsing.problems)
    if fields.get("stateful"):
        raise Fault("'stateful: true' is not supported; the model is sent the whole history at each turn")
    texts = {"instructions": fields.get("instructions"), "initial_messages": fields.get("initialMessages", [])}
    texts = {name: folder.value(text) if is_file(text) else text for name, text in texts.items()}
    if texts["instructions"] is None:
        texts["instructions"], templates = "{{instructions}}", True
    models = read_judges(fields["userProvider"], place, folder, parsing) if "userProvider" in fields else {}
    is_template = templates and parsing.is_template(texts, place, sees_env=False)
    return DraftUser(texts, is_template, fields.get("maxTurns", 10), models.get("text"))


def conversation_of(
    options: Mapping[str, Any], variables: Mapping[str, Any], fields: Mapping[str, Any]
) -> dict[str, Any]:
    """What it adds to these fields of a `Case`. Its turns have no checks yet."""
    if "provider_output" in fields:
        raise Fault("a conversation calls the model at each turn, so it cannot have a 'providerOutput'")
    turns = [_turn(fill(turn.user, variables) if turn.is_template else turn.user) for turn in options.get("turns", ())]
    if (draft := options.get("user")) is None:
        return {"turns": turns or None}
    texts = fill(draft.texts, variables) if draft.is_template else draft.texts
    if variables.get("initialMessages"):
        texts = texts | {"initial_messages": _as_data(variables["initialMessages"])}
    if not as_text(texts["instructions"]).strip():
        raise Fault("the simulated user needs 'instructions', in its config or as a variable")
    user = shaped(SimulatedUser, **texts, max_turns=draft.max_turns, model=draft.model)
    if not turns and user.initial_messages and user.initial_messages[-1].role == "user":
        turns = [_turn(user.initial_messages.pop().content)]
    return {"turns": turns or None, "simulated_user": user}


def written_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """What a case's id comes from, beside its variables."""
    user = options.get("user")
    return {" conversation": [[turn.user for turn in options.get("turns", ())], user and user.texts]}


def _turn(user: str) -> Turn:
    if not user.strip():
        raise Fault("one of its turns is empty once it is filled in")
    return Turn(user=user)


def _as_data(value: Any) -> Any:
    """A variable that is read from a file holds its JSON."""
    return parse_yaml(value, "initialMessages") if isinstance(value, str) else value
