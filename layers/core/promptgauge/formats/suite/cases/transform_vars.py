"""`transformVars`: a script that adds to a case's variables, or replaces some."""

from typing import Any

from promptgauge.formats.problems import Fault, described
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.syntax.references import Folder, is_file
from promptgauge.model.errors import InvalidInput
from promptgauge.sandbox.errors import ScriptFailed


def read_transform_vars(source: str, folder: Folder, parsing: ParseContext) -> str:
    if parsing.local is None:
        raise Fault("only a suite on your own machine may use 'transformVars'")
    if is_file(source):
        return folder.transform(source)
    try:
        return folder.transform(f"async (vars, context) => ({source.strip().rstrip(';')}\n)")
    except InvalidInput:
        return folder.transform(f"async (vars, context) => {{{source}\n}}")


def transformed(variables: dict[str, Any], script: str, case_id: str, parsing: ParseContext) -> dict[str, Any]:
    from uuid import NAMESPACE_OID, uuid5

    from promptgauge.sandbox.blocking import run_script

    # The same for a case in every run, so that its replies can be cached and its results paired.
    context = {"prompt": {}, "uuid": str(uuid5(NAMESPACE_OID, case_id))}
    try:
        made = run_script(script, "get_transform", [variables, context], parsing.local)
    except ScriptFailed as error:
        raise Fault(f"'transformVars' failed: {error.detail}") from None
    if not isinstance(made, dict):
        raise Fault(f"'transformVars' must return a mapping of variables, not {described(made)}")
    return variables | made
