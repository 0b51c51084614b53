import json
import sqlite3
from contextlib import closing

import pytest

from promptgauge.model.errors import InvalidInput
from promptgauge.providers.cache.replies import KEEP_S, ReplyCache
from promptgauge.providers.catalogue import default_judge
from tests.support.fake_server import FakeServer


@pytest.fixture
def ask(bench, tmp_path):
    """One call in a run of its own."""

    def ask(*args, path=tmp_path / "cache.db", record=None, replay=None, extend=False, **given):
        with ReplyCache(path, record=record, replay=replay, extend=extend, clock=bench.clock) as cache:
            return bench.ask(*args, cache=cache, **given)

    return ask


def test_a_cached_reply_is_marked_and_costs_nothing(ask, bench, fake):
    fake.script({"content": "paid", "cost": 0.5})

    first, second = ask(), ask()

    assert (first.cached, second.cached, second.text, second.cost_usd) == (False, True, "paid", 0.5)
    assert (len(fake.requests), bench.permits, bench.spent) == (1, 1, [0.5])


def test_any_change_of_request_repeat_or_address_misses(ask, bench):
    ask()
    replies = [ask(text="other"), ask(repeat=1), ask(config={"seed": 1}), ask(asked={"seed": 2}), ask("acme/big")]
    replies += [ask(added={"temperature": 0}), ask(path=None)]
    with FakeServer() as other:
        bench.env = other.env
        replies.append(ask())

    assert [reply.cached for reply in replies] == [False] * 8


def test_expired_replies_miss_and_are_pruned(ask, bench, tmp_path):
    ask()
    ask(text="other")
    bench.clock.time += KEEP_S + 1

    assert not ask().cached
    with closing(sqlite3.connect(tmp_path / "cache.db")) as db:
        assert db.execute("SELECT count(*) FROM replies_1").fetchone() == (1,)


def test_a_reply_that_does_not_parse_is_not_cached(ask, fake):
    fake.script("prose", "7")

    with pytest.raises(ValueError, match="prose"):
        ask(accept=int)

    assert [(reply.text, reply.cached) for reply in (ask(accept=int), ask(accept=int))] == [("7", False), ("7", True)]


def test_another_process_sees_a_reply_before_the_run_ends(bench, tmp_path):
    async def work(caller):
        await caller.complete(bench.call())
        with closing(sqlite3.connect(tmp_path / "cache.db")) as db:
            while not (rows := db.execute("SELECT reply FROM replies_1").fetchall()):
                await bench.clock.sleep(0)
        return rows

    with ReplyCache(tmp_path / "cache.db") as cache:
        assert json.loads(bench.run(work, cache=cache)[0][0])["text"] == "hello"


@pytest.mark.parametrize("name", ["damaged", "damaged/cache.db"])
def test_a_cache_that_cannot_be_written_loses_no_reply(ask, tmp_path, name):
    (tmp_path / "damaged").write_text("not a database" * 100)

    assert ask(path=tmp_path / name).text == "hello"


def test_a_recording_holds_hits_too_and_replays_with_no_environment(ask, bench, fake, tmp_path):
    file = tmp_path / "replies.jsonl"
    ask("openai:m", "one")
    for text in ("one", "two", "three"):
        ask("openai:m", text, record=file, extend=True)
    bench.env = {}
    bench.clock.time += 10 * KEEP_S

    replies = [ask("openai:m", text, replay=file) for text in ("one", "two")]

    assert [(reply.text, reply.cached) for reply in replies] == [("one", True), ("two", True)]
    lines = file.read_text().splitlines()
    assert (len(lines), len(fake.requests), sorted(lines)) == (3, 3, lines)
    assert "sk-fake-key" not in file.read_text()
    with ReplyCache(None, replay=file) as cache:
        assert "replies.jsonl has no reply from openai:m" in bench.error("openai:m", "four", cache=cache)


def test_the_default_judge_replays_whichever_key_recorded_it(ask, bench, tmp_path):
    del bench.env["OPENAI_API_KEY"]
    ask(default_judge(bench.env), record=tmp_path / "r.jsonl")
    bench.env = {}

    assert ask(default_judge({}), replay=tmp_path / "r.jsonl").text == "hello"


def test_a_line_is_unchanged_by_being_read_and_written_again(tmp_path):
    path = tmp_path / "replies.jsonl"
    line = '{"key":"k","model":"m","reply":{"text":"","latencyMs":0,"vectors":[[1.0]]}}\n'
    path.write_text(line, encoding="utf-8")

    ReplyCache(None, record=path, extend=True).close()

    assert path.read_text(encoding="utf-8") == line


def test_a_run_that_fails_keeps_the_old_recording(ask, fake, tmp_path):
    file = tmp_path / "r.jsonl"
    ask(record=file)
    before = file.read_text()

    with pytest.raises(ValueError, match="other"):
        ask(text="other", record=file, accept=int)

    assert file.read_text() == before


def test_a_file_that_is_not_a_recording_is_neither_replayed_nor_overwritten(tmp_path):
    file = tmp_path / "cases.jsonl"
    file.write_text('\n{"input": "hi"}\n')

    with pytest.raises(InvalidInput, match="line 2"):
        ReplyCache(None, replay=file)
    with pytest.raises(InvalidInput, match="is not a recording"):
        ReplyCache(None, record=file)


def test_a_fresh_call_passes_the_cache_but_not_a_recording(ask, fake, tmp_path):
    fake.script("old", "new")
    ask()

    assert (ask(fresh=True, record=tmp_path / "r.jsonl").text, ask().text) == ("new", "new")
    assert (ask(fresh=True, replay=tmp_path / "r.jsonl").text, len(fake.requests)) == ("new", 2)


def test_a_cache_that_is_not_used_is_not_made(bench, tmp_path):
    with ReplyCache(tmp_path / "cache.db", use=False) as cache:
        bench.ask(cache=cache)

    assert not (tmp_path / "cache.db").exists()
