"""A refund agent. Rules stand in for its model, so that it needs no key; its loop and messages are the usual ones."""

import json
import re

ORDERS = {
    "A11": {"status": "delivered", "days": 3, "total": 40},
    "A12": {"status": "delivered", "days": 29, "total": 15},
    "A13": {"status": "shipped", "days": 1, "total": 60},
    "B21": {"status": "delivered", "days": 31, "total": 25},
    "B22": {"status": "delivered", "days": 90, "total": 120},
    "B23": {"status": "delivered", "days": 45, "total": 18},
    "C31": {"status": "refunded", "days": 8, "total": 75},
    "C32": {"status": "refunded", "days": 20, "total": 9},
}
TOOLS = {
    "find_order": lambda order: ORDERS.get(order, {"status": "unknown"}),
    "refund": lambda order, amount: {"refunded": amount},
    "hand_over": lambda order: {"ticket": f"T-{order}"},
}


def decide(request, results, careful):
    """The next call, as a name and arguments, or else the answer."""
    if not (named := re.search(r"\b[A-Z]\d\d\b", request)):
        return "Which order is it?"
    order = named[0]
    if not results:
        return "find_order", {"order": order}
    if len(results) > 1:
        return f"Order {order} is taken care of."
    found = results[0]
    if not re.search(r"refund|money back", request):
        return f"Order {order} is {found['status']}."
    allowed = found["status"] == "delivered" and found["days"] <= 30 if careful else "total" in found
    return ("refund", {"order": order, "amount": found["total"]}) if allowed else ("hand_over", {"order": order})


def call_api(prompt, options, context):
    messages, results = [{"role": "user", "content": prompt}], []
    while not isinstance(step := decide(prompt, results, options["config"]["careful"]), str):
        name, arguments = step
        call = {"id": f"call-{len(results)}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        results.append(TOOLS[name](**arguments))
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(results[-1])})
    return {"messages": [*messages, {"role": "assistant", "content": step}]}
