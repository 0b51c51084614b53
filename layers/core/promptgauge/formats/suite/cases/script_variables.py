"""Variables that a script makes for each case, such as the passages that a retriever finds."""

from typing import Any

from promptgauge.formats.problems import Fault, described
from promptgauge.formats.suite.cases.variables import Variable
from promptgauge.formats.suite.syntax.context import ParseContext
from promptgauge.formats.suite.variants.prompts import PlacedPrompt
from promptgauge.sandbox.blocking import run_script
from promptgauge.sandbox.errors import ScriptFailed
from promptgauge.sandbox.references import is_python_file
from promptgauge.templates.render import as_json, as_text


def with_scripts_run(
    variables: dict[str, Variable], prompts: list[PlacedPrompt], place: str, parsing: ParseContext
) -> dict[str, Variable]:
    """In the order that they are written, so that each sees what those before it made."""
    if len(prompts) > 1:
        cause = "a variable's script runs once for all of the prompts, and is given the first."
        parsing.note_once("script variable", f"{place}: {cause}")
    prompt = prompts[0].prompt if prompts else None
    template = (prompt.template or (as_json(prompt.messages) if prompt.messages else "")) if prompt else ""
    made = variables.copy()
    for name, variable in variables.items():
        if variable.is_script:
            values = {key: each.written if each.is_script else each.value for key, each in made.items()}
            made[name] = Variable(variable.written, _output(variable, [name, template, values], parsing))
    return made


def _output(variable: Variable, args: list[Any], parsing: ParseContext) -> str:
    try:
        reply = run_script(variable.value, "get_var", args, parsing.local)
    except ScriptFailed as error:
        raise Fault(f"{variable.written} failed: {error.detail}") from None
    match reply:
        case {"error": error} if error:
            raise Fault(f"{variable.written} failed: {as_text(error)[:500]}")
        case {"output": str(output)}:
            return output.strip() if is_python_file(variable.value) else output
    raise Fault(f"{variable.written} must return a mapping whose 'output' is text, not {described(reply)}")
