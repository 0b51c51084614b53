"""The suite that `init` writes."""

STARTER = """\
# Run this with `promptgauge eval`, then look at the results with `promptgauge view`.
description: Replies to customers

# Every prompt runs with every provider. {{name}} is filled in from each test's vars.
prompts:
  - label: plain
    raw: "Reply to this customer: {{message}}"
  - label: brief
    raw: "Reply to this customer in one friendly sentence: {{message}}"

providers:
  # `echo` answers with the prompt itself, so this file runs with no key.
  - echo
  # For a real model, put its key in the environment or in a .env file:
  # - openai:gpt-4o-mini       # OPENAI_API_KEY
  # - openrouter/free          # OPENROUTER_API_KEY

# These checks apply to every test.
defaultTest:
  maxChars: 1000
  mustNotInclude: [as an AI]

# Tests can also come from a dataset, as in `tests: file://cases.csv`.
tests:
  - description: Names the order
    vars:
      message: Where is order 4417?
    assert:
      - type: contains
        value: "4417"

  - description: Stays on the subject
    vars:
      message: I would like a refund for the broken lamp.
    assert:
      - type: icontains-any
        value: [refund, money back]
      # A model can grade what is hard to match. This needs a key too.
      # - type: llm-rubric
      #   value: Apologises, and says what happens next
"""
