# yaml-language-server: $schema=../../docs/suite.schema.json
description: Support tickets

prompts:
  - { id: file://plain.txt, label: plain }
  - { id: file://with-examples.yaml, label: examples }

providers:
  - id: openai:HuggingFaceTB/SmolLM2-1.7B-Instruct
    label: SmolLM2
    config: { temperature: 0, max_tokens: 12 }

defaultTest:
  assert:
    # The category and nothing else, in any letter case.
    - type: exact

tests: file://tickets.csv
