import json

WRITER, JUDGE = "acme/writer", "acme/judge"


def verdict(feedback="", **scores):
    return json.dumps(
        {"criteria": [{"name": name, "score": score} for name, score in scores.items()], "feedback": feedback}
    )


def passes_second_time(fake):
    fake.script("First draft", "Second draft", "Third draft", model=WRITER)
    fake.script(verdict("Mention the API keys.", tone=0.4), verdict("Good.", tone=0.9), model=JUDGE)


def prompts(fake, model=WRITER):
    return [sent["body"]["messages"][-1]["content"] for sent in fake.requests if sent["body"]["model"] == model]
