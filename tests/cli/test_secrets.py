"""Plants a secret wherever a suite or a flag can hold one, and looks for it in all that a run leaves behind."""

import json
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote, quote_plus

from tests.support.cases import verdict

FROM_ENV = ("COMMAND", "HEADER", "QUERY", "BODY", "KEY", "PROMPT", "SYSTEM", "VALUE", "PREFIX", "RUBRIC", "CONFIG")
LITERAL = ("hf", "openai", "dsn", "key", "header", "check", "judge", "argument", "url", "flag", "judge-flag", "env")
REPORTS = [word for kind in ("json", "jsonl", "csv", "xml", "md", "html") for word in ("-o", f"out/report.{kind}")]


def from_env(name):
    return f'env {name.lower()}/s3cret+"value"=é'


def literal(name):
    return f"literal-{name}-s3cret"


def encodings(secret):
    texts = {secret, quote(secret), quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1]}
    return {text.encode() for text in texts} | {b64encode(secret.encode())}


def suite(fake):
    service = f"{fake.url}/chat/completions"
    asked = {"model": "service", "messages": [{"role": "user", "content": "{{env.BODY}}"}]}
    private = {"hf_token": literal("hf"), "openai_key": literal("openai")}
    return {
        "env": {"OWN_TOKEN": literal("env")},
        "prompts": [
            [{"role": "system", "content": "{{env.SYSTEM}}"}, {"role": "user", "content": "{{text}} {{env.PROMPT}}"}]
        ],
        "providers": [
            "exec:sh fails.sh --token '{{env.COMMAND}}' {{env.OWN_TOKEN}}",
            f"exec:sh answers.sh --api-key {literal('argument')}",
            {"id": "file://app.py", "config": private | {"dsn": f"postgres://me:{literal('dsn')}@db/app"}},
            {"id": "acme/small", "config": {"apiKey": literal("key"), "headers": {"x-team": literal("header")}}},
            {"id": "acme/large", "config": {"apiKey": "{{env.KEY}}"}},
            f"{service}?key={literal('url')}",
            {
                "id": "http",
                "config": {
                    "url": service,
                    "headers": {"x-team": "{{env.HEADER}}"},
                    "queryParams": {"team": "{{env.QUERY}}"},
                    "body": asked,
                },
            },
        ],
        "defaultTest": {
            "options": {"prefix": "{{env.PREFIX}}"},
            "assert": [
                {"type": "contains", "value": "{{env.VALUE}}"},
                {
                    "type": "javascript",
                    "value": "true",
                    "config": {"apiKey": literal("check"), "team": "{{env.CONFIG}}"},
                },
                {
                    "type": "llm-rubric",
                    "value": "Mentions {{env.RUBRIC}}",
                    "provider": {"id": "acme/judge", "config": {"apiKey": literal("judge")}},
                },
            ],
        },
        "tests": [{"vars": {"text": "hello"}}],
    }


def test_no_secret_is_stored_or_shown(cli, fake, home, monkeypatch):
    environment = {name: from_env(name) for name in FROM_ENV} | {"KEY": "env-key-s3cret"}
    environment["COMMAND"] = environment["COMMAND"].replace('"', "")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    Path("promptgauge.yaml").write_text(json.dumps(suite(fake)))
    Path("fails.sh").write_text('echo "$@" >&2; exit 1')
    Path("answers.sh").write_text("echo Fine")
    Path("app.py").write_text("def call_api(prompt, options, context):\n    raise ValueError(options)\n")
    sent = [environment[name] for name in ("HEADER", "QUERY", "BODY")]
    echoed = " ".join(form.decode() for secret in sent for form in sorted(encodings(secret)))
    fake.script("Fine")
    fake.script({"status": 400, "body": {"error": echoed}}, model="service")
    fake.script(
        {"status": 400, "body": {"error": f"Bad: {environment['KEY']} {environment['PROMPT']}"}}, model="acme/large"
    )
    fake.script(verdict(True, 1), model="acme/judge")
    flags = (
        "-r",
        f"{fake.url}/other?key={literal('flag')}",
        "--judge",
        f"exec:sh fails.sh --token {literal('judge-flag')}",
    )

    commands = [
        ("validate",),
        ("eval", "--dry-run"),
        ("eval", "--record", "out/replies.jsonl", *REPORTS),
        ("eval", "--resume"),
        ("regrade", "latest", "-o", "out/regraded.json"),
        ("eval", *flags, "--rubric", "Kind?", "-o", "out/flags.json"),
        ("eval", "--resume", *flags),
        ("show", "latest"),
        ("runs", "--json"),
        ("export", "-o", "out/export.json"),
    ]
    ran = [cli(*command) for command in commands]

    assert [one.exit_code for one in ran] == [0, 0, 100, 100, 100, 100, 100, 0, 0, 0], [one.stderr for one in ran]
    assert "Bearer env-key-s3cret" in {request["authorization"] for request in fake.requests}
    assert any(json.dumps(environment["PROMPT"])[1:-1] in json.dumps(request["body"]) for request in fake.requests)
    left = {str(path): path.read_bytes() for root in (home, Path("out")) for path in root.rglob("*") if path.is_file()}
    left |= {" ".join(command): one.output.encode() for command, one in zip(commands, ran, strict=True)}
    secrets = [*environment.values(), *map(literal, LITERAL)]
    forms = {b"s3cret"}.union(*map(encodings, secrets))
    assert {(place, form) for place, held in left.items() for form in forms if form in held} == set()
