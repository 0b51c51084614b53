"""A model that plays the user in a conversation."""

from typing import Literal

from pydantic import Field

from promptgauge.model.inputs.variant import Model
from promptgauge.model.shape import Shape

# Of scripted turns, and of simulated ones.
SIMULATED_USER_ID = "promptfoo:simulated-user"
MAX_TURNS = 100


class EarlierMessage(Shape):
    role: Literal["system", "user", "assistant"]
    content: str


class SimulatedUser(Shape):
    """It speaks after the case's scripted turns, until it is done or has had `max_turns`."""

    instructions: str = Field(pattern=r"\S")
    max_turns: int = Field(default=10, ge=1, le=MAX_TURNS)
    # Null for the run's judge.
    model: Model | None = None
    # What is taken to have been said before the first turn.
    initial_messages: list[EarlierMessage] = Field(default_factory=list, max_length=2 * MAX_TURNS)
