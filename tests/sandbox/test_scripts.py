import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from promptgauge.model.errors import InvalidInput
from promptgauge.model.inputs.local_access import LocalAccess
from promptgauge.sandbox.errors import Runaway, ScriptFailed, ScriptUnusable
from promptgauge.sandbox.javascript import call_javascript, run_javascript, validate_javascript
from promptgauge.sandbox.python import call_python, validate_python


@pytest.fixture
def local(tmp_path):
    return LocalAccess(env={"TOPIC": "tides"}, folder=tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(name, source):
        (tmp_path / name).write_text(source, encoding="utf-8")
        return f"file://{tmp_path / name}"

    return write


def python(reference, local, **options):
    return asyncio.run(call_python(reference, "main", ["né", {}], local, **options))


def javascript(reference, local=None, **options):
    return asyncio.run(call_javascript(reference, "default", ["né", {}], local, **options))


@pytest.mark.parametrize(
    ("source", "function"),
    [
        ("module.exports = output => output + '!'", ""),
        ("#!/usr/bin/env node\nexports.go = async output => (await output) + '!'", ":go"),
        ("export default async function (output) { console.log(1); return output + '!' }", ""),
        ("const mark = `\nexport default `.length && '!'\nexport function go(output) { return output + mark }", ":go"),
        ("// require('fs')\nconst f = o => o + '!'\nexport { f as go }", ":go"),
    ],
)
def test_a_javascript_file_exports_either_way(source, function, write, local):
    assert javascript(write("check.js", source) + function, local) == "né!"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("module.exports = {}", "exports no function"),
        ("module.exports = (", "does not load: SyntaxError"),
    ],
)
def test_a_javascript_file_that_cannot_run_is_refused_by_name(source, message, write):
    with pytest.raises(InvalidInput, match=message):
        validate_javascript(write("check.js", source))


def test_javascript_keeps_nothing_between_calls_or_threads():
    source = "String.prototype.seen = (''.seen ?? '') + output; ''.seen"
    with ThreadPoolExecutor(3) as threads:
        seen = list(threads.map(lambda n: run_javascript(source, "default", [n], None), range(60)))
    assert seen == [str(n) for n in range(60)]


@pytest.mark.parametrize(
    "source",
    [
        "for (;;) { try { while (true) {} } catch {} }",
        "/(a+)+$/.test('a'.repeat(60) + '!')",
        "const held = []; while (true) held.push(new ArrayBuffer(1e8))",
        "(async () => { while (true) await 0 })()",
        "'a'.repeat(2e7).indexOf('a'.repeat(1e7) + 'b')",
    ],
)
def test_runaway_javascript_is_stopped(source):
    with pytest.raises(Runaway):
        javascript(source, timeout_s=1.5)
    assert javascript("output") == "né"


def test_half_an_emoji_becomes_text_that_can_be_stored():
    assert javascript("'a😀'.slice(0, 2)") == "a?"


def test_a_python_file_sees_its_neighbours_and_env_and_may_print(write, local):
    write("errors.py", "MARK = '!'")
    source = "import os, errors\nprint('x')\nasync def go(output, _):\n os.write(1, b'[]\\n')\n"
    reference = write("check.py", source + " return output + errors.MARK + os.environ['TOPIC']")

    assert python(reference + ":go", local) == "né!tides"


def test_a_python_worker_lasts_from_call_to_call(local):
    assert python("import os; os.getpid()", local) == python("import os\nreturn os.getpid()", local)


def test_a_new_evaluation_sees_an_edited_import(write, tmp_path):
    reference = write("check.py", "import app\ndef main(*_): return app.ANSWER")
    for answer in (1, 22):
        write("app.py", f"ANSWER = {answer}")
        assert python(reference, LocalAccess({}, tmp_path)) == answer


def test_an_edited_python_file_is_read_again(write, local):
    assert [python(write("check.py", f"def main(*_): return {n}"), local) for n in (1, 2)] == [1, 2]


@pytest.mark.parametrize(
    ("source", "kind", "message"),
    [
        ("1 / 0", ScriptFailed, "ZeroDivisionError"),
        ("object()", ScriptFailed, "not JSON"),
        ("import no_such_module; True", ScriptUnusable, "no_such_module"),
        ("sum(range(10**15))", Runaway, "Stopped after 0.5 s"),
        ("import os; os._exit(7)", Runaway, "code 7"),
    ],
)
def test_python_that_fails_says_how_and_spares_the_next_call(source, kind, message, local):
    with pytest.raises(ScriptFailed, match=message) as failed:
        python(source, local, timeout_s=0.5)
    assert type(failed.value) is kind
    assert python("output", local) == "né"


def test_broken_python_is_refused_before_it_runs(write):
    with pytest.raises(InvalidInput, match="Not valid Python"):
        validate_python("output ==", "get_assert")
    with pytest.raises(InvalidInput, match="no function get_assert"):
        validate_python(write("check.py", "def other(): ..."), "get_assert")


def test_a_missing_interpreter_is_named(tmp_path):
    local = LocalAccess(env={"PROMPTFOO_PYTHON": str(tmp_path / "python9")}, folder=tmp_path)
    with pytest.raises(ScriptUnusable, match=r"Cannot start .*python9"):
        python("1", local)


def test_python_and_files_are_refused_off_the_users_machine(write):
    with pytest.raises(ScriptUnusable, match="own machine"):
        python("1", None)
    with pytest.raises(ScriptUnusable, match="own machine"):
        javascript(write("check.js", "module.exports = () => 1"))


@pytest.mark.parametrize(
    ("run", "source", "own_fault"),
    [
        (python, "lenn(output) > 3", True),
        (python, "json.laods(output)", True),
        (python, "output.nothing", False),
        (python, "eval(output)", False),
        (javascript, "lenn(output) > 3", True),
    ],
)
def test_an_undefined_name_is_the_scripts_own_fault(local, run, source, own_fault):
    with pytest.raises(ScriptFailed) as failed:
        run(source, local)

    assert isinstance(failed.value, ScriptUnusable) == own_fault
