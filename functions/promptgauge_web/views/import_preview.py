"""Reads an uploaded file as the import form asks, and finds what would stop its cases from being added or run."""

from dataclasses import dataclass, field

from promptgauge.formats.problems import Problems
from promptgauge.formats.suite.cases.datasets import Columns
from promptgauge.formats.suite.upload import UploadFindings, read_upload
from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.suite import Suite
from promptgauge.model.service.plan import Plan
from promptgauge.suites.requests import SuiteChanges, parse
from promptgauge.suites.rules import check_case, check_shared
from promptgauge.templates.prompts import prompt_variables
from promptgauge.templates.render import as_text
from promptgauge_web.forms.case_fields import comma_separated
from promptgauge_web.forms.check_fields import checks_in
from promptgauge_web.forms.form import Form


@dataclass
class Preview:
    findings: UploadFindings = field(default_factory=UploadFindings)
    cases: list[Case] = field(default_factory=list)
    # The variables that the prompt needs and no case has.
    missing: list[str] = field(default_factory=list)
    # The places of the rows that give the prompt nothing. Unless the form leaves them out, they stop the import.
    empty: list[str] = field(default_factory=list)

    def read(self, name: str, content: bytes, form: Form, suite: Suite, plan: Plan) -> None:
        """Raises `InvalidInput` for whatever stops the import, and keeps what it had found by then."""
        prompts = suite.prompts_in_use
        needed = {variable for prompt in prompts for variable in prompt_variables(prompt)}
        given, expected = (form.text(key).strip() or None for key in ("input", "expected"))
        sheet = form.text("sheet") or None
        columns = Columns(given, expected, comma_separated(form.text("metadata")))
        self.cases = read_upload(name, content, columns, sheet=sheet, variables=needed, findings=self.findings)
        asking = [case for case in self.cases if case.provider_output is None]
        self.missing = sorted(key for key in needed if asking and not any(key in case.variables for case in asking))
        if self.missing:
            advice = "Name the input column above" if "input" in self.missing else "Add it to the file"
            title = f"The prompt uses {', '.join(self.missing)}, which these cases lack."
            raise InvalidInput(f"{advice}, or change the prompt.", title=title)
        placed = list(zip(self.findings.places, self.cases, strict=True))
        self.empty = [place for place, case in placed if _is_empty(case, needed)]
        if self.empty and not form.text("skipEmpty"):
            lines = ", ".join(place.rpartition(":")[2] for place in self.empty[:10])
            raise InvalidInput(
                f"See line {lines}{' and more' * (len(self.empty) > 10)}. Mend the file, or tick Leave out above.",
                title="1 row has no input" if len(self.empty) == 1 else f"{len(self.empty):,} rows have no input",
            )
        problems, self.cases = Problems(), []
        checks = parse(SuiteChanges, {"checks": checks_in(form.text("checks"))}).checks or []
        check_shared(checks, plan)
        for place, case in placed:
            if not _is_empty(case, needed):
                self.cases.append(case)
                case.checks = [*case.checks, *checks]
                with problems.at(place):
                    check_case(case, plan)
        problems.raise_any()
        if not self.cases:
            raise InvalidInput("Name another input column.", title="No row has an input")


def _is_empty(case: Case, needed: set[str]) -> bool:
    values = (case.variables.get(name) for name in needed)
    return bool(needed) and case.provider_output is None and not any(as_text(value).strip() for value in values)
