import os
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")

COUNTING_PROVIDER = """
import { basename } from "node:path";
import { spawnSync } from "node:child_process";
export default class {
  calls = 0;
  constructor(options) { this.mark = options.config.mark }
  async callApi(prompt, context) {
    console.log("noise");
    spawnSync(process.execPath, ["-e", "process.stdout.write('no line end')"], {stdio: ["ignore", 1, 2]});
    context.logger.debug("noise");
    return {output: [basename(prompt), this.mark, ++this.calls, process.env.SHOP].join(" ")};
  }
}
"""
PLAIN = "const path = require('path');\nmodule.exports = output => path.basename(output) === 'a';"


def write(cli, **files):
    for name, text in files.items():
        (cli.path / name.replace("_", ".")).write_text(text)


def checked_by(script, *texts):
    return [{"vars": {"text": text}, "assert": [{"type": "javascript", "value": script}]} for text in texts]


def test_a_provider_that_imports_lasts_from_call_to_call(cli):
    write(cli, app_mjs=COUNTING_PROVIDER)
    providers = [{"id": "file://app.mjs", "config": {"mark": "!"}}]
    tests = [{"vars": {"text": "x/a\u2028b"}}, {"vars": {"text": "x/c"}}]
    _, run = cli.evaluate(tests, "-j", 1, providers=providers, env={"SHOP": "Acme"})
    assert [result["output"] for result in run["results"]] == ["a\u2028b ! 1 Acme", "c ! 2 Acme"]


def test_a_prompt_a_transform_and_a_check_run_in_node_even_as_commonjs_in_a_module_package(cli):
    write(
        cli,
        package_json='{"type": "module"}',
        prompt_js="export const ask = ({vars}) => `${Buffer.from(vars.text).toString('base64')}`",
        shape_cjs="module.exports = output => new URL('x/' + atob(output), 'http://h').pathname",
        check_js=PLAIN,
    )
    default = {"options": {"transform": "file://shape.cjs"}}
    _, run = cli.evaluate(
        checked_by("file://check.js", "a", "b"), prompts=["file://prompt.js:ask"], defaultTest=default
    )
    assert [(result["output"], result["status"]) for result in run["results"]] == [
        ("/x/a", "passed"),
        ("/x/b", "failed"),
    ]


def test_only_a_throw_is_a_failure_and_a_crash_costs_one_result(cli):
    ways = "throws() { throw Error('no') }, typo() { nope }, exits() { process.exit(3) }, map: () => true"
    write(cli, check_js=f"module.exports = output => ({{{ways}}})[output]()")
    _, run = cli.evaluate(checked_by("file://check.js", "throws", "typo", "exits", "map"), "-j", 1)
    assert [result["status"] for result in run["results"]] == ["failed", "error", "error", "passed"]


def test_a_provider_that_never_yields_is_stopped(cli):
    write(cli, app_js="require('fs'); module.exports = () => { for (;;); }")
    _, run = cli.evaluate([{"vars": {"text": "a"}}], providers=["file://app.js"], evaluateOptions={"timeoutMs": 200})
    assert "Stopped after 0.2 s" in run["results"][0]["error"]


@pytest.mark.parametrize("command", ["validate", "eval"])
@pytest.mark.parametrize(
    ("source", "node", "cause"),
    [
        (PLAIN, "no-such-node", "Install Node 22.18"),
        ("import z from 'not-installed-here';", "", "'not-installed-here', which is not installed"),
        ("const a = require('./gone');", "", "'./gone', which is not there"),
        ("require('fs');\nmodule.exports = (;", "", "app.js:2 is not valid JavaScript"),
    ],
)
def test_what_is_missing_is_named_before_any_call(cli, monkeypatch, command, source, node, cause):
    monkeypatch.setenv("PROMPTGAUGE_NODE", node)
    write(cli, app_js=source)
    cli.suite([{"vars": {"text": "a"}}], providers=["file://app.js"])
    refused = cli(command)
    assert refused.exit_code == 1
    assert cause in refused.output


def test_a_file_that_needs_nothing_of_nodes_runs_without_it(cli, monkeypatch):
    monkeypatch.setenv("PROMPTGAUGE_NODE", "no-such-node")
    source = "// require('fs')\nconst process = {a: 'fetch(x)'};\nmodule.exports = output => process.a.includes(output)"
    write(cli, check_js=source)
    assert cli.evaluate(checked_by("file://check.js", "fetch"))[0].exit_code == 0


def test_typescript_runs_or_says_what_to_install(cli):
    write(
        cli,
        names_ts="export const wanted: string = 'a'",
        check_ts="import type { X } from 'promptfoo';\nimport { wanted } from './names';\n"
        "export default (output: string): boolean => output === wanted",
    )
    node = os.environ.get("PROMPTGAUGE_NODE", "node")
    if subprocess.run([node, "-e", "process.exit(+!process.features.typescript)"], check=False).returncode:
        cli.suite(checked_by("file://check.ts", "a"))
        assert "npm install --save-dev tsx" in cli("validate").output
    else:
        _, run = cli.evaluate(checked_by("file://check.ts", "a", "b"))
        assert [result["status"] for result in run["results"]] == ["passed", "failed"]


def test_no_cell_variable_or_results_file_starts_node(cli, monkeypatch, tmp_path):
    write(cli, mark_js="require('fs').writeFileSync(__dirname + '/ran', ''); module.exports = () => true")
    write(cli, rows_csv="input,__expected\na,file://mark.js\n")
    assert "a dataset's row may not name it" in cli("eval", "--dataset", "rows.csv", "--model", "echo").output

    spelt = [{"vars": {"text": f"//{cli.path}/mark.js"}, "assert": [{"type": "javascript", "value": "file:{{text}}"}]}]
    cli.suite(spelt + checked_by("file://mark.js", "a"))
    assert "a variable may not name it" in cli("eval").output
    assert not (cli.path / "ran").exists()

    cli.evaluate(checked_by("file://mark.js", "a"))
    for name in ("ran", "promptgauge.yaml"):
        (cli.path / name).unlink()
    monkeypatch.setenv("PROMPTGAUGE_HOME", str(tmp_path / "another machine"))
    assert cli("regrade", "results.json").exit_code != 0
    assert not (cli.path / "ran").exists()
