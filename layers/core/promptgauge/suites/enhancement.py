"""Rewrites a prompt with one AI request, from the same allowance as runs."""

import asyncio
import re
from contextlib import suppress

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.quota import Quota
from promptgauge.model.errors import CallFailed, Conflict, InvalidInput
from promptgauge.model.inputs.call import Call, ProviderState
from promptgauge.model.inputs.variant import Model
from promptgauge.model.service.account import Account
from promptgauge.providers.caller import Caller
from promptgauge.providers.catalogue import check_model
from promptgauge.storage.backends.table import ConditionFailed, Key
from promptgauge.storage.repositories.idempotency import IdempotencyKey
from promptgauge.templates.render import needed_variables

DEADLINE_S = 25
MAX_PROMPT_CHARS = 100_000
_INSTRUCTION = (
    "Rewrite the prompt below so that a language model will follow it better: make it clear and specific, and say "
    "what a good answer looks like. Keep its intent, its language and every {{placeholder}} exactly as written. "
    "Do not answer it. Reply with the rewritten prompt and nothing else."
)
_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")
_TAGGED = re.compile(r"((?>.*?<prompt>))(.*)</prompt>(.*)", re.DOTALL)
_LEAD_IN = re.compile(r"\A(?:Sure|Certainly|Here)\b.{0,80}\b(?:rewritten|revised|improved|rewrite)\b.{0,80}:\n")
_FENCED = re.compile(r"(`{3,}|~{3,})[\w-]*[ \t]*\n(.*)\n\1", re.DOTALL)
# What an Idempotency-Key holds: the time at which its request began, and then the rewritten prompt.
_BEGUN, _DONE = "begun ", "done "


def enhance(backend: Backend, account: Account, prompt: str, key: str | None = None) -> str:
    plan, model, env = backend.plan_of(account), Model(id=backend.settings.enhancement_model), backend.provider_env()
    most = min(plan.max_input_chars, MAX_PROMPT_CHARS)
    if not prompt.strip() or len(prompt) > most:
        raise InvalidInput(f"prompt: use from 1 to {most:,} characters.")
    needed = needed_variables(prompt)
    check_model(model, env, None)
    idempotency, now = IdempotencyKey(backend.table, account.id, key, f"enhance {prompt}"), backend.clock.now()
    if (earlier := idempotency.earlier()) and earlier.startswith(_DONE):
        return earlier.removeprefix(_DONE)

    async def rewrite() -> str:
        text = f"{_INSTRUCTION}\n\n<prompt>\n{prompt}\n</prompt>"
        call = Call(model, [{"role": "user", "content": text}], text, added=dict(plan.model_settings))
        async with Caller(
            env, None, clock=backend.clock, deadline_s=DEADLINE_S, retries=0, provider_state=ProviderState()
        ) as caller:
            reply = await caller.complete(call)
        if reply.finish_reason == "length":
            raise CallFailed("The rewrite was cut off at the limit on output tokens, so it was set aside.")
        # Twice, for a fence within tags.
        rewritten = _unwrapped(_unwrapped(reply.text.strip(), prompt.strip()), prompt.strip())
        if not rewritten or len(rewritten) > 2 * MAX_PROMPT_CHARS:
            raise CallFailed(f"{model.id} returned no usable prompt. Try again.")
        return _with_placeholders(rewritten, prompt, needed)

    claimed = _claim(backend, idempotency, earlier, now)
    try:
        Quota(backend, account.id, plan).take(1)
        rewritten = asyncio.run(rewrite())
    except BaseException:
        backend.table.delete_all(claimed)
        raise
    backend.table.put_all([put.item for put in idempotency.claim(_DONE + rewritten, now)])
    return rewritten


def _unwrapped(reply: str, original: str) -> str:
    """Without what models put around a prompt, unless the original was written that way too."""
    inner = reply if _LEAD_IN.match(original) else _LEAD_IN.sub("", reply)
    if inner.count("<prompt>") > original.count("<prompt>") and (tagged := _TAGGED.match(inner)):
        # Tags that enclose less than the whole prompt are the rewrite's own.
        if not _placeholders(tagged[1] + tagged[3]) and not _PLACEHOLDER.fullmatch(tagged[2].strip()):
            inner = tagged[2]
    elif not _FENCED.fullmatch(original) and (fenced := _FENCED.fullmatch(inner.strip())):
        inner = fenced[2]
    return inner.strip()


def _with_placeholders(rewrite: str, original: str, needed: set[str]) -> str:
    """Any that the model dropped go at the end."""
    kept = _placeholders(rewrite)
    mended = "\n\n".join([rewrite, *(written for name, written in _placeholders(original).items() if name not in kept)])
    with suppress(InvalidInput):
        if needed_variables(mended) == needed:
            return mended
    raise CallFailed("The rewrite changed the template's placeholders, so it was set aside. Try again.")


def _placeholders(template: str) -> dict[str, str]:
    return {"".join(found[1].split()): found[0] for found in _PLACEHOLDER.finditer(template)}


def _claim(backend: Backend, idempotency: IdempotencyKey, earlier: str | None, now: float) -> list[Key]:
    claim = idempotency.claim(f"{_BEGUN}{now}", now)
    if earlier and now - float(earlier.removeprefix(_BEGUN)) > 2 * DEADLINE_S:  # its process died
        claim = [put._replace(if_version=None) for put in claim]
    try:
        if claim:
            backend.table.write(*claim)
    except ConditionFailed:
        raise Conflict("A request with this Idempotency-Key is still being answered. Try again shortly.") from None
    return [put.item.key for put in claim]
