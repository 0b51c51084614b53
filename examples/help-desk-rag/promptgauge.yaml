name: Help desk RAG
prompts: ["{{question}}"]
providers:
  - {id: file://app.py, label: whole words}
  - {id: file://app.py, label: stemmed, config: {stem: true}}
defaultTest:
  assert:
    - {type: retrieval, value: "{{article}}", config: {k: 2}}
    - {type: icontains, value: "{{answer}}"}
tests: file://questions.csv
