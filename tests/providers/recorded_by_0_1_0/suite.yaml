prompts: ['{{text}}']
providers:
  - file://app.py
  - {id: file://app.py, label: keyed, config: {hf_token: made-up, size: 1}}
  - exec:python3 app.py --token {{env.APP_TOKEN}}
  - {id: 'openai:m', config: {apiBaseUrl: '{{env.FIRST_URL}}'}}
  - {id: 'openai:m', config: {apiBaseUrl: '{{env.SECOND_URL}}'}}
  - {id: 'openai:keyed', config: {apiKey: made-up}}
  - id: '{{env.FIRST_URL}}/chat/completions?v=1'
    config:
      body: {model: m, messages: [{role: user, content: '{{prompt}}'}]}
      transformResponse: json.choices[0].message.content
tests: [{vars: {text: hi}}]
