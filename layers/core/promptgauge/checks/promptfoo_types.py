"""Every type of check in promptfoo 0.126, so that one which is not here can be told from a misspelling."""

PROMPTFOO_TYPES = frozenset(
    """
    agent-rubric answer-relevance assert-set bleu classifier contains contains-all contains-any contains-html
    contains-json contains-sql contains-xml context-faithfulness context-recall context-relevance
    conversation-relevance cost equals factuality finish-reason g-eval gleu guardrails human icontains icontains-all
    icontains-any is-html is-json is-refusal is-sql is-valid-function-call is-valid-openai-function-call
    is-valid-openai-tools-call is-xml javascript latency levenshtein llm-rubric max-score meteor model-graded-closedqa
    model-graded-factuality moderation perplexity perplexity-score pi python regex rouge-l rouge-n rouge-s ruby
    search-rubric select-best similar similar:cosine similar:dot similar:euclidean skill-used starts-with tool-call-f1
    trace-error-spans trace-span-count trace-span-duration trajectory:goal-success trajectory:step-count
    trajectory:tool-args-match trajectory:tool-sequence trajectory:tool-used webhook word-count
    """.split()  # noqa: SIM905
)
# Its other names for types that are here.
SYNONYMS = {"model-graded-factuality": "factuality", "similar:cosine": "similar"}
SYNONYMS |= dict.fromkeys(("is-valid-function-call", "is-valid-openai-function-call"), "is-valid-openai-tools-call")


def is_promptfoos(name: str) -> bool:
    name = name.removeprefix("not-")
    return name in PROMPTFOO_TYPES or name.startswith("promptfoo:redteam:")


def lacking(name: str) -> str:
    return f"{name[:100]!r} is a promptfoo check that promptgauge does not have; docs/migrating.md says what to use"
