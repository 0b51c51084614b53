"""One adapter for each protocol. Prompts, settings and tool calls are in the form of OpenAI's chat outside them."""
