"""A suite: prompts, a rubric and cases, with a history of runs."""

from datetime import datetime

from pydantic import Field

from promptgauge.model.inputs.case import CheckSpec
from promptgauge.model.inputs.variant import Prompt
from promptgauge.model.shape import Shape

DEFAULT_TEMPLATE = "Answer this request:\n{{input}}"
DEFAULT_RUBRIC = "Rate the response for accuracy, completeness and clarity."
# Opens the source of a suite whose file stays with those who send its runs.
REMOTE = "remote:"
# Opens the source of a suite that is known by its repository: `git:HOST/PATH:FILE`.
GIT = "git:"
MAX_NAME_CHARS = 120
MAX_RUBRIC_CHARS = 4000


class Suite(Shape):
    id: str
    name: str
    description: str = ""
    prompt_template: str = DEFAULT_TEMPLATE
    # When there are any, they take the template's place.
    prompts: list[Prompt] = Field(default_factory=list)
    judge_rubric: str = DEFAULT_RUBRIC
    # Every case has these beside its own.
    checks: list[CheckSpec] = Field(default_factory=list)
    # The file that this suite is. Its prompts and cases are kept there, and only its runs here.
    source: str | None = None
    created_at: datetime
    case_count: int = 0
    run_count: int = 0

    @property
    def prompts_in_use(self) -> list[Prompt]:
        return self.prompts or [Prompt(template=self.prompt_template)]

    @property
    def kept_in(self) -> str:
        return (self.source or "").removeprefix(REMOTE).removeprefix(GIT)
