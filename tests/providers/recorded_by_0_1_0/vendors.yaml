prompts: ['{{text}}']
providers:
  - {id: 'anthropic:messages:claude-opus-5', config: {seed: 1, temperature: 0}}
  - bedrock:converse:us.amazon.nova-lite-v1:0
  - {id: 'google:gemini', config: {top_k: 3}}
  - perplexity:sonar
  - openai:gpt-5-pro
tests: [{vars: {text: hi}}]
