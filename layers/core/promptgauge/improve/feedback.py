"""What an iteration is told of the one before it."""

from promptgauge.model.results.sweep import Iteration


def retry_prompt(task: str, previous: Iteration, threshold: float) -> str:
    """Holds one earlier attempt and no more, so that prompts do not grow as a sweep goes on."""
    scores = "\n".join(f"- {one.name}: {one.score:g}" for one in previous.criteria)
    parts = [
        task,
        "---",
        f"Your previous attempt at the task above scored {previous.overall_score:.4g} out of 1, "
        f"and it needs {threshold:g}.",
        f"<previous-output>\n{previous.output}\n</previous-output>",
        f"<scores>\n{scores}\n</scores>",
        f"<feedback>\n{previous.feedback}\n</feedback>" if previous.feedback else "",
        "It was cut off at the token limit, so it cannot pass. Be briefer."
        if previous.finish_reason == "length"
        else "",
        "The files that you changed are still as you left them." if previous.changes else "",
        "Do the task again. Keep what was good, mend what fell short, and give the whole result.",
    ]
    return "\n\n".join(filter(None, parts))
