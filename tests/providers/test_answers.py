import gzip
import json
import random
import subprocess
import sys
import zlib

import pytest

from promptgauge.model.errors import CallFailed
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.cache.replies import ReplyCache
from tests.support.fake_service import serving

CALLS = [{"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}]


def test_how_a_reply_ended_and_its_reasoning_survive_the_cache_and_a_recording(bench, fake, tmp_path):
    fake.script({"content": "<think>Bern?</think>\nGene", "finish_reason": "length"})

    with ReplyCache(tmp_path / "c.db", record=tmp_path / "r.jsonl") as cache:
        replies = [bench.ask(cache=cache), bench.ask(cache=cache)]
    with ReplyCache(None, replay=tmp_path / "r.jsonl") as cache:
        replies.append(bench.ask(cache=cache))

    assert [(r.text, r.finish_reason, r.reasoning) for r in replies] == [("Gene", "length", "Bern?")] * 3
    assert len(fake.requests) == 1


@pytest.mark.parametrize(
    ("content", "reason", "error"),
    [
        ("Half", "content_filter", "content filter"),
        ("Half", "RECITATION", "content filter"),
        ("Half", "error", "part of the way"),
        ("Half", "insufficient_system_resource", "part of the way"),
        ("\n", "length", "token limit"),
        ("<think>Bern or", "length", "token limit"),
        ("<think>Bern</think>\n", "stop", "no answer"),
    ],
)
def test_a_reply_that_was_broken_off_is_an_error_and_is_not_cached(bench, fake, tmp_path, content, reason, error):
    fake.script({"content": content, "finish_reason": reason}, "Whole")

    with ReplyCache(tmp_path / "c.db") as cache:
        assert error in bench.error(cache=cache, retries=0)
        assert bench.ask(cache=cache).text == "Whole"


def test_the_responses_api_ends_the_same_ways(bench, fake):
    output = [{"type": "message", "content": [{"type": "output_text", "text": "Half"}]}]
    endings = [
        {"status": "incomplete", "incomplete_details": {"reason": r}} for r in ("max_output_tokens", "content_filter")
    ]
    fake.script(*({"status": 200, "body": {"output": output, **ending}} for ending in endings))

    assert bench.ask("openai:responses:m").finish_reason == "length"
    assert "content filter" in bench.error("openai:responses:m")


def test_a_refusal_is_an_output(bench, fake):
    choice = {"message": {"content": None, "refusal": "I cannot."}, "finish_reason": "content_filter"}
    fake.script({"status": 200, "body": {"choices": [choice]}})

    assert bench.ask().text == "I cannot."


def test_a_judge_that_is_cut_off_is_an_error_and_is_not_cached(bench, fake, tmp_path):
    cut = {"content": 'I would say {"pass": true}, but it is rude, so', "finish_reason": "length"}
    fake.script(cut, cut, "No")

    with ReplyCache(tmp_path / "c.db") as cache:
        assert "cut off" in bench.error(cache=cache, accept=str)
        assert not bench.ask(cache=cache).cached
        assert bench.ask(cache=cache, accept=str).text == "No"


@pytest.mark.parametrize(
    ("content", "text", "reasoning"),
    [
        ("<think>Bern?</think>\nGeneva", "Geneva", "Bern?"),
        (" <reasoning>Bern?</reasoning> Geneva", "Geneva", "Bern?"),
        ("[THINK]Bern?[/THINK]Geneva", "Geneva", "Bern?"),
        ("Bern?\n</think>\n\nGeneva", "Geneva", "Bern?"),
        ("<think>A</think><thinking>B</thinking>Geneva", "Geneva", "A\n\nB"),
        ("Write <think>a\n</think> first", "Write <think>a\n</think> first", None),
    ],
)
def test_leading_reasoning_is_no_part_of_the_output(bench, fake, content, text, reasoning):
    fake.script(content)

    reply = bench.ask()

    assert (reply.text, reply.reasoning) == (text, reasoning)


def test_reasoning_that_the_prompt_asks_for_is_output(bench, fake):
    fake.script("<think>Bern?</think>Geneva")

    assert bench.ask(text="Answer after <think> tags").text == "<think>Bern?</think>Geneva"


def test_any_mix_of_tags_gives_the_end_of_the_reply_or_an_error(bench):
    rng = random.Random(2)
    parts = ["<think>", "</think>", "[THINK]", "[/THINK]", "\n", "İ", "word"]
    texts = ["".join(rng.choices(parts, k=6)) + "." for _ in range(300)]
    bench.bound["f"] = lambda prompt: texts[int(prompt)]

    async def work(caller):
        for n, text in enumerate(texts):
            try:
                answer = (await caller.complete(bench.call(Model(id="f", binding="f"), str(n)))).text
            except CallFailed:
                answer = None
            assert answer is None or (text.endswith(answer) and not answer.lstrip().startswith(("<think>", "[THINK]")))

    bench.run(work)


@pytest.mark.parametrize("content", ["\n\n", "<think>Look it up.</think>\n"])
def test_blank_text_beside_tool_calls_leaves_the_calls(bench, fake, content):
    fake.script({"content": content, "tool_calls": CALLS})

    assert json.loads(bench.ask().text) == CALLS


SOURCES = {
    "def call_api(*_):\n    yield 'b'\n    yield 'ad'": "bad",
    "async def call_api(*_):\n    yield 'b'\n    yield 'ad'": "bad",
    "def call_api(*_):\n    yield object()": None,
    "def call_api(*_):\n    yield 'b'\n    raise OSError('lost')": None,
    "def call_api(*_): return object()": None,
    "def call_api(*_): return {'output': [object()]}": None,
    "def call_api(*_): return {'output': iter('bad')}": None,
    "def call_api(*_): return {'output': 'b', 'finishReason': 'content_filter'}": None,
}


@pytest.mark.parametrize(("source", "text"), SOURCES.items())
def test_python_gives_its_joined_text_and_never_an_objects_name(bench, tmp_path, source, text):
    (tmp_path / "p.py").write_text(source)
    exec(source, bench.bound)

    for model in (Model(id="f", binding="call_api"), "file://p.py"):
        if text:
            assert bench.ask(model).text == text
        else:
            assert "0x" not in bench.error(model)


def test_so_does_javascript(bench, tmp_path):
    (tmp_path / "a.js").write_text("module.exports = async function* () { yield 'b'; yield 'ad' }")
    (tmp_path / "b.js").write_text("module.exports = () => ({output: new Map()})")

    assert bench.ask("file://a.js").text == "bad"
    assert "a Map, which is not JSON" in bench.error("file://b.js")


def test_a_function_past_its_deadline_does_not_keep_python_from_exiting(tmp_path):
    program = """import threading, promptgauge
hang = lambda prompt: threading.Event().wait()
outcome = promptgauge.evaluate({"evaluateOptions": {"timeoutMs": 50}}, cases=["a"], models=hang)
print(outcome.summary.errors)"""

    ran = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, timeout=60, check=True)

    assert ran.stdout == b"1\n"


@pytest.mark.parametrize(("name", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_body_is_unpacked_within_the_size_limit(bench, name, pack):
    bodies = {"/whole": pack("né".encode()), "/cut": pack(b"x" * 99)[:-6], "/huge": pack(bytes(17 * 2**20), 1)}

    with serving(lambda request: (200, {"content-encoding": name}, bodies[request.path])) as url:
        assert bench.ask(f"{url}/whole").text == "né"
        assert "cannot be unpacked" in bench.error(f"{url}/cut")
        assert "larger than 16 MB" in bench.error(f"{url}/huge")


@pytest.mark.parametrize("config", [{}, {"transformResponse": "text"}])
@pytest.mark.parametrize("status", [200, 204])
def test_an_empty_body_is_an_error(bench, status, config):
    with serving(lambda _: (status, {}, b"")) as url:
        assert bench.error(url, config=config) == f"The service answered {status} with an empty body."


@pytest.mark.parametrize("charset", ["hex", "idna", "undefined"])
def test_a_charset_that_is_not_for_text_costs_one_result(bench, charset):
    with serving(lambda _: (200, {"content-type": f"text/plain; charset={charset}"}, b"hi")) as url:
        assert charset in bench.error(url)
