"""Tests as a suite file holds them, and replies for the fake provider to give."""

import json

JUDGED = {"options": {"provider": "acme/judge"}, "assert": [{"type": "llm-rubric", "value": "Names a shipping day"}]}


def case(text, contains=None, **more):
    checks = {"assert": [{"type": "contains", "value": contains}]} if contains else {}
    return {"description": text, "vars": {"text": text}, **checks, **more}


def passing(count):
    return [case(f"<c{n}>", f"<c{n}>") for n in range(1, count + 1)]


def verdict(passed, score):
    return json.dumps({"pass": passed, "score": score, "reason": "because"})


def refusal(status, message, **error):
    return {"status": status, "body": {"error": {"message": message, **error}}}


def statuses(document):
    return [result["status"] for result in document["results"]]


def outputs(document):
    return [result["output"] for result in document["results"]]
