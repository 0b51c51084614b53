"""Background work, and the contract between its steps and whatever drives them."""

from typing import Literal, NamedTuple, Protocol

from promptgauge.model.shape import Shape

StepName = Literal["prepare", "generate", "judge", "summarise", "fail"]


class Job(Shape):
    """Ids only: a state machine's history outlives the account."""

    kind: Literal["run", "sweep", "purge", "export", "import", "judging", "push"]
    account_id: str
    suite_id: str = ""
    id: str
    attempt: int = 1

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.id}-{self.attempt}"


class Next(NamedTuple):
    """Every job starts at `prepare`. After a step that raises, the driver takes `fail`."""

    step: StepName | Literal["done"]
    wait_s: int = 0


class Steps(Protocol):
    """One job's steps. Any of them can be taken twice without harm."""

    async def take(self, step: StepName, time_left_s: float) -> Next: ...

    def fail(self) -> None:
        """Ends this attempt as failed, whoever holds the lease. Does nothing to a job that has moved on."""

    def hand_over(self) -> None:
        """Continues the job under its next attempt, for a driver that has died or must not go on."""


class Driver(Protocol):
    """Step Functions on AWS; a thread on a laptop."""

    # A stopped execution's Lambda runs on, so its lease must be waited out. A dead process leaves nothing behind.
    leaves_workers: bool

    def start(self, job: Job) -> None:
        """Starting the same job and attempt twice starts it once."""

    def is_driving(self, job: Job) -> bool: ...
