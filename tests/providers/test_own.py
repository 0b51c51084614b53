import asyncio
import json
import shlex
import sys

import psutil
import pytest

from promptgauge.model.errors import CallFailed, SetupError
from promptgauge.model.inputs.variant import Model
from promptgauge.providers.cache.replies import ReplyCache
from promptgauge.providers.catalogue import check_model

SHOW = "import json, sys; print(json.dumps([sys.argv[1:], sys.stdin.read()]))"
SPAWN = """import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"], start_new_session=True)
open("draft", "w").write(f"{os.getpid()} {child.pid}")
os.rename("draft", "pids")
time.sleep(100)"""


@pytest.fixture
def command(tmp_path):
    def command(source):
        (tmp_path / "agent.py").write_text(source)
        return f"exec:{shlex.quote(sys.executable)} -S agent.py"

    return command


def test_a_command_gets_promptfoos_three_arguments_untouched(bench, command):
    reply = bench.ask(command(SHOW), "$(echo hi); 'x'", {"mood": "calm"}, variables={"city": "Oslo"})

    (prompt, options, context), _ = json.loads(reply.text)
    assert prompt == "$(echo hi); 'x'"
    assert (json.loads(options)["config"], json.loads(context)["vars"]) == ({"mood": "calm"}, {"city": "Oslo"})


@pytest.mark.parametrize(
    ("via", "prompt", "seen"),
    [
        ("argument", "hi", [["hi"], ""]),
        ("argument", "--help", [[" --help"], ""]),
        ("argument", "x" * 200_000, [[], "x" * 200_000]),
        ("stdin", "--help", [[], "--help"]),
    ],
    ids=["plain", "dash", "long", "stdin"],
)
def test_a_command_can_get_the_prompt_alone(bench, command, via, prompt, seen):
    assert json.loads(bench.ask(command(SHOW), prompt, {"promptVia": via}).text) == seen


def test_codex_runs_non_interactively_with_the_prompt_on_stdin(bench, tmp_path):
    (tmp_path / "codex").write_text(f"#!{sys.executable}\n{SHOW}")
    (tmp_path / "codex").chmod(0o755)
    bench.env["PATH"] = str(tmp_path)

    arguments, stdin = json.loads(bench.ask("codex:gpt-6-sol", "- fix it").text)

    assert (
        " ".join(arguments) == "exec --skip-git-repo-check --color never --sandbox workspace-write --model=gpt-6-sol -"
    )
    assert stdin == "- fix it"


def test_a_failing_command_gives_its_last_words_without_keys(bench, command):
    message = bench.error(command("import os, sys; sys.exit('no ' + os.environ['OPENAI_API_KEY'])"))

    assert message.endswith("exited with code 1. no [redacted]")
    assert bench.permits == 1


def test_a_missing_program_is_found_before_any_call(bench):
    with pytest.raises(SetupError, match="'no-such-agent' is not installed"):
        check_model(Model(id="exec:no-such-agent -p"), {}, bench.local)


def test_a_command_that_hangs_or_floods_is_stopped(bench, command):
    assert "within 0.2 s" in bench.error(command("import time; time.sleep(100)"), deadline_s=0.2)
    assert "more than 16 MB" in bench.error(command("print('x' * 17 * 2**20)"))


def test_cancelling_a_command_ends_its_whole_tree(bench, command, tmp_path):
    async def work(caller):
        task = asyncio.create_task(caller.complete(bench.call(command(SPAWN))))
        while not ((tmp_path / "pids").exists() or task.done()):
            await asyncio.wait([task], timeout=0.02)
        tree = [psutil.Process(int(pid)) for pid in (tmp_path / "pids").read_text().split()]
        task.cancel()
        await asyncio.wait([task])
        return tree

    _, left = psutil.wait_procs(bench.run(work), timeout=2)

    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


def test_a_python_file_is_never_cached_but_can_be_replayed(bench, tmp_path):
    (tmp_path / "p.py").write_text(
        "def call_api(prompt, options, context):\n"
        "    said = [prompt, options['config']['n'], context['vars']['v']]\n"
        "    return {'output': said, 'cost': 0.5, 'tokenUsage': {'total': 3}}"
    )
    call = {"model": f"file://{tmp_path}/p.py", "config": {"n": 1}, "variables": {"v": 2}}

    with ReplyCache(tmp_path / "cache.db", record=tmp_path / "r.jsonl") as cache:
        replies = [bench.ask(**call, cache=cache) for _ in range(2)]
    (tmp_path / "p.py").unlink()
    with ReplyCache(None, replay=tmp_path / "r.jsonl") as cache:
        replies.append(bench.ask(**call, cache=cache))

    assert {(reply.text, reply.total_tokens) for reply in replies} == {('["hello",1,2]', 3)}
    assert ([reply.cached for reply in replies], bench.spent) == ([False, False, True], [0.5, 0.5])


def test_an_error_that_a_script_returns_is_not_an_output(bench, tmp_path):
    (tmp_path / "p.py").write_text("def other(*_): return {'output': 'partial', 'error': 'index is down'}")

    assert bench.error("python:p.py:other") == "index is down"


@pytest.mark.parametrize("export", ["module.exports =", "export default"])
def test_a_javascript_class_is_a_provider(bench, tmp_path, export):
    (tmp_path / "p.js").write_text(
        f"{export} class {{ constructor(options) {{ this.n = options.config.n }}\n"
        "async callApi(prompt, context) { return {output: prompt + this.n + context.vars.v} } }"
    )

    assert bench.ask("file://p.js", config={"n": 1}, variables={"v": 2}).text == "hello12"


def test_a_function_is_a_model(bench):
    async def reverse(prompt):
        return prompt[::-1]

    bench.bound.update(upper=str.upper, reverse=reverse, broken=lambda prompt: 1 / 0)

    assert [bench.ask(Model(id=name, binding=name)).text for name in ("upper", "reverse")] == ["HELLO", "olleh"]
    assert bench.error(Model(id="broken", binding="broken")).startswith("ZeroDivisionError: division by zero\nTrace")


@pytest.mark.parametrize(
    "body",
    [
        {"model": "m", "messages": [{"role": "user", "content": "{{prompt}}"}]},
        '{"model": "m", "messages": [{"role": "user", "content": "{{prompt}}"}]}',
    ],
)
@pytest.mark.parametrize(
    "transform", ["json.choices[0].message.content", "(j) => ({output: j.choices[0].message.content})"]
)
def test_a_service_gets_text_as_text_and_is_retried(bench, fake, body, transform):
    fake.script({"status": 503}, {})
    headers = {"Content-Type": "application/json", "Authorization": "Bearer {{env.OPENAI_API_KEY}}"}
    config = {"url": f"{fake.url}/chat/completions", "headers": headers, "body": body, "transformResponse": transform}

    assert bench.ask("https", 'say "{{ 6 * 7 }}"\n', config).text == 'say "{{ 6 * 7 }}"\n'
    assert [request["authorization"] for request in fake.requests] == ["Bearer sk-fake-key"] * 2


def test_a_value_cannot_change_a_services_path(bench, fake):
    config = {"method": "POST", "body": {"model": "m", "messages": "{{prompt}}"}}
    chat = [{"role": "system", "content": "be brief"}, {"role": "user", "content": "hi"}]

    bench.ask(fake.url + "/{{v}}/chat/completions", json.dumps(chat), config, messages=chat, variables={"v": "../a?b"})

    assert fake.requests[0]["path"] == "/v1/..%2Fa%3Fb/chat/completions"
    assert fake.requests[0]["body"]["messages"] == chat


def test_a_transform_that_finds_nothing_is_an_error(bench, fake):
    assert (
        bench.error(f"{fake.url}/stats", config={"transformResponse": "json.x"}) == "The provider returned no output."
    )


MEET = """import os, time
def call_api(*_):
    open(f"here-{os.getpid()}", "w").close()
    while sum(name.startswith("here-") for name in os.listdir()) < 12:
        time.sleep(0.02)
    return {"output": "met"}
if __name__ == "__main__":
    print(call_api()["output"])"""


@pytest.mark.parametrize("kind", ["script", "command"])
def test_as_many_programs_run_at_once_as_are_asked_for(bench, command, kind):
    model = {"command": command(MEET), "script": "file://agent.py"}[kind]

    replies = bench.run(lambda caller: asyncio.gather(*(caller.complete(bench.call(model)) for _ in range(12))))

    assert [reply.text for reply in replies] == ["met"] * 12


def test_a_script_that_dies_on_some_cases_is_still_asked_the_rest(bench, tmp_path):
    (tmp_path / "p.py").write_text("import os\ndef call_api(p, *_): return {'output': p} if p else os._exit(1)")

    async def work(caller):
        for _ in range(4):
            with pytest.raises(CallFailed, match=r"^The process that ran it ended"):
                await caller.complete(bench.call("file://p.py", ""))
        return await caller.complete(bench.call("file://p.py", "fine"))

    assert bench.run(work).text == "fine"


def test_a_script_runs_in_the_python_that_its_settings_name(bench, tmp_path):
    (tmp_path / "p.py").write_text("def call_api(*_): return {'output': 'x'}")

    assert "Cannot start no-such-python" in bench.error("file://p.py", config={"pythonExecutable": "no-such-python"})
