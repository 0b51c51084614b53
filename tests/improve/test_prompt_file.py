from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from promptgauge.formats.sweep_prompt import read_sweep_prompt
from promptgauge.model.errors import InvalidInput

FILE = """---
title: Notes
author: Kim
sweep:
  defaultIterations: 4
  eval:
    criteria: [correctness, tone]
    passThreshold: 0.75
---
Write.

---
More: text
"""


def read(text):
    Path("task.md").write_bytes(text.encode())
    return read_sweep_prompt(Path("task.md"))


@pytest.mark.parametrize(
    "saved", [FILE, "\ufeff" + FILE, FILE.replace("\n", "\r\n"), "\n" + FILE, FILE.replace("---\n", "--- \n", 2)]
)
def test_front_matter_is_read_however_the_file_was_saved(saved):
    prompt = read(saved)

    assert (prompt.title, prompt.iterations, prompt.threshold, prompt.evaluated) == ("Notes", 4, 0.75, True)
    assert [one.name for one in prompt.criteria] == ["correctness", "tone"]
    assert prompt.body == "Write.\n\n---\nMore: text\n"


@pytest.mark.parametrize(("value", "evaluated"), [("", True), ("true", True), ("{}", True), ("false", False)])
def test_naming_eval_turns_evaluation_on(value, evaluated):
    assert read(f"---\nsweep:\n  eval: {value}\n---\nWrite.").evaluated is evaluated


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.75", "75%", "task.md:8: 'passThreshold' must be a number"),
        ("0.75", "-0.1", "task.md:8: passThreshold must be from 0 to 1"),
        ("passThreshold", "pass_threshold", "task.md:8: .* did you mean 'passThreshold'"),
        ("Iterations: 4", "Iterations: 0", "task.md:5: defaultIterations must be"),
        ("[correctness, tone]", "[]", "task.md:7: Give a list"),
        ("tone]", "tone", "task.md:8: not valid YAML"),
        ("sweep:", "sweeps:", "task.md:4: unknown key 'sweeps'"),
        ("  eval:", "eval:", "task.md:6: unknown key 'eval'"),
        (FILE, "---\ntitle: Notes\nWrite.", "task.md:1: .* closing '---'"),
        (FILE, "---\n- a\n---\nWrite.", "task.md:1: .* must be a mapping"),
        (FILE, "---\ntitle: Notes\n---\n \n", "no prompt"),
    ],
)
def test_a_problem_is_named_with_its_line(old, new, message):
    with pytest.raises(InvalidInput, match=message):
        read(FILE.replace(old, new))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\0")).filter(str.strip))
def test_any_body_is_kept_as_written(body):
    assert read(f"---\ntitle: Notes\n---\n{body}").body == body
