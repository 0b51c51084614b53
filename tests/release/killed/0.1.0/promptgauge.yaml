prompts: ["{{text}}"]
providers: [acme/small]
defaultTest:
  assert:
    - {type: contains, value: ticket}
tests:
  - vars: {text: ticket 0}
  - vars: {text: ticket 1}
  - vars: {text: ticket 2}
  - vars: {text: ticket 3}
  - vars: {text: ticket 4}
