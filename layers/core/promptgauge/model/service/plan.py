"""What an account may do. Plans are data: an operator can change or add them."""

from pydantic import Field

from promptgauge.model.errors import InvalidInput
from promptgauge.model.results.run import MAX_IN_FLIGHT, RunSpec
from promptgauge.model.shape import Shape


class Plan(Shape):
    may_run: bool = True
    # Whether people can be added to the account.
    members: bool = False
    max_cases: int = Field(default=20, ge=0)
    max_input_chars: int = Field(default=10_000, ge=0)
    # Several prompts, and system and multi-turn messages, in place of one template.
    several_prompts: bool = False
    javascript: bool = False
    max_models: int = Field(default=3, ge=0)
    max_calls: int = Field(default=10, ge=0)
    requests_per_minute: int | None = Field(default=10, ge=1)
    # When the minute's allowance is short: wait for the next, or refuse the whole run before any call.
    waits: bool = False
    in_flight: int = Field(default=1, ge=1, le=MAX_IN_FLIGHT)
    max_in_flight: int = Field(default=1, ge=1, le=MAX_IN_FLIGHT)
    retries: int = Field(default=0, ge=0)
    # With these set, a suite's own model settings are refused.
    temperature: float | None = 0.7
    max_output_tokens: int | None = 2000
    deadline_s: float = Field(default=30, gt=0)

    @property
    def model_settings(self) -> dict[str, float | int]:
        settings = {"temperature": self.temperature, "max_tokens": self.max_output_tokens}
        return {name: value for name, value in settings.items() if value is not None}

    def flex_deadline_s(self, spec: RunSpec) -> float:
        """For a local call at the tier that waits in a queue. OpenAI advises 15 minutes, which no Lambda has."""
        return spec.timeout_s or max(self.deadline_s, 900)

    def calls_in_flight(self, spec: RunSpec) -> int:
        return 1 if spec.delay_ms else min(spec.max_concurrency or self.in_flight, self.max_in_flight)

    def check_calls(self, outputs: int, calls: int, advice: str) -> None:
        most = f"{self.max_calls:,}"
        if outputs > self.max_calls:
            raise InvalidInput(advice, title=f"A run can make at most {most} output and {most} judge requests")
        if calls > self.max_calls:
            raise InvalidInput(advice, title=f"A run can make at most {most} model calls, including judge calls")


def default_plans(owner_requests_per_minute: int | None) -> dict[str, Plan]:
    return {
        "free": Plan(may_run=False),
        "pro": Plan(),
        "team": Plan(members=True),
        "owner": Plan(
            members=True,
            max_cases=100_000,
            max_input_chars=1_000_000,
            several_prompts=True,
            javascript=True,
            max_models=20,
            max_calls=2_000_000,
            requests_per_minute=owner_requests_per_minute,
            waits=True,
            in_flight=8,
            max_in_flight=MAX_IN_FLIGHT,
            retries=4,
            temperature=None,
            max_output_tokens=None,
            deadline_s=120,
        ),
    }
