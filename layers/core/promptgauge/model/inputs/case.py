"""A test case and its checks."""

from typing import Annotated, Any, Literal

from pydantic import Field

from promptgauge.model.inputs.simulated_user import MAX_TURNS, SimulatedUser
from promptgauge.model.inputs.variant import Model
from promptgauge.model.shape import Shape, is_null

MAX_ID_CHARS = 200
# Of `must_include`, and of `must_not_include`.
MAX_TERMS = 30
# The most that `min_chars` or `max_chars` can be.
MAX_CHAR_BOUND = 100_000
Aliases = dict[str, Literal["input", "expected"]]


class CheckSpec(Shape):
    """A check as data; `promptgauge.checks` gives it behaviour. `value` is literal, unless `uses_env` names it."""

    type: str
    value: Any = None
    threshold: float | None = None
    weight: float = Field(default=1.0, ge=0)
    metric: str | None = None
    display_name: str | None = Field(default=None, exclude_if=is_null)
    transform: str | None = None
    # A script that finds the retrieved passages in the output.
    context_transform: str | None = Field(default=None, exclude_if=is_null)
    judge: Model | None = None
    rubric_prompt: str | list[dict[str, Any]] | None = None
    scale: tuple[float, float] | None = None
    config: dict[str, Any] | None = None
    checks: list["CheckSpec"] | None = None
    # The fields that name the environment, and so are stored as their templates.
    uses_env: list[Literal["value", "config"]] | None = None
    # Where `LocalAccess.bound` has the whole of a `config` whose secrets are masked here.
    binding: str | None = None


class Turn(Shape):
    """What the user says, and the checks on the reply to it."""

    user: str = Field(pattern=r"\S")
    checks: list[CheckSpec] = Field(default_factory=list)


Turns = Annotated[list[Turn], Field(min_length=1, max_length=MAX_TURNS)]


class Case(Shape):
    id: str
    name: str
    variables: dict[str, Any] = Field(default_factory=dict)
    expected: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    must_include: list[str] = Field(default_factory=list)
    must_not_include: list[str] = Field(default_factory=list)
    min_chars: int | None = None
    max_chars: int | None = None
    checks: list[CheckSpec] = Field(default_factory=list)
    # With a threshold, the case passes on its weighted score instead of on every check.
    threshold: float | None = None
    transform: str | None = None
    prefix: str = ""
    suffix: str = ""
    # Model settings for this case, over the prompt's and the model's.
    settings: dict[str, Any] | None = Field(default=None, exclude_if=is_null)
    # A given output is graded in place of a model's.
    provider_output: str | None = None
    # Whether that is the JSON of a whole reply, as with `output` and `messages`.
    output_is_reply: bool | None = Field(default=None, exclude_if=is_null)
    # Names of the only variants that run this case.
    variants: list[str] | None = None
    # The fields that name the environment, and so are stored as their templates.
    uses_env: list[Literal["prefix", "suffix"]] | None = None
    # The variables that an import made the input or the expected text of, and that are edited with it.
    # Null in a case from a suite file, and in one that 0.1.0 stored.
    aliases: Aliases | None = None
    # With either of these, the case is a conversation.
    turns: Turns | None = Field(default=None, exclude_if=is_null)
    simulated_user: SimulatedUser | None = Field(default=None, exclude_if=is_null)

    @property
    def is_conversation(self) -> bool:
        return bool(self.turns or self.simulated_user)

    @property
    def user_calls(self) -> int:
        """The most calls that playing the user takes."""
        return self.simulated_user.max_turns if self.simulated_user else 0

    @property
    def most_turns(self) -> int:
        """The most calls that one result makes to its model."""
        return len(self.turns or ()) + self.user_calls or 1

    @property
    def all_checks(self) -> list[CheckSpec]:
        """Its turns' checks, and then its own."""
        return [*(check for turn in self.turns for check in turn.checks), *self.checks] if self.turns else self.checks

    @property
    def script(self) -> list[Any]:
        """What decides the user's side of a conversation. Empty for any other case."""
        said: list[Any] = [turn.user for turn in self.turns or ()]
        return [*said, self.simulated_user.model_dump(exclude_defaults=True)] if self.simulated_user else said
