description: Refund agent
providers:
  - {id: file://agent.py, label: eager, config: {careful: false}}
  - {id: file://agent.py, label: careful, config: {careful: true}}
tests: file://requests.jsonl
defaultTest:
  assert:
    - name: Takes the right steps
      type: trajectory:tool-sequence
      value: {steps: "{{tools}}", mode: exact}
    - name: Refunds at most once
      type: trajectory:tool-used
      value: {name: refund, min: 0, max: 1}
