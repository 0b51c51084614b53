"""Images and PDFs as variables, from a suite file."""

import io
import json
import re
from base64 import b64decode, b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import promptgauge
from promptgauge.formats.attachments import reference_of, thumbnail_of
from promptgauge.model.errors import InvalidInput
from tests.support.cases import JUDGED, refusal, statuses, verdict
from tests.support.deployments import served
from tests.support.pictures import PDF, SVG, image_part, picture, text_part

RED, BLUE = picture(), picture("blue")
PHOTO = {"vars": {"photo": "file://red.png"}}


@pytest.fixture
def run(cli, fake):
    (cli.path / "red.png").write_bytes(RED)
    fake.script("ok")
    fake.script(verdict(True, 1), model="acme/judge")

    def run(tests, *flags, prompt="See {{photo}} and say"):
        return cli.evaluate(tests, *flags, prompts=[prompt] if prompt else None, providers=["acme/small"])

    return run


def contents(fake):
    return [request["body"]["messages"][-1]["content"] for request in fake.requests]


def test_an_image_goes_to_the_model_and_the_judge_where_it_is_named(run, fake):
    _, document = run([PHOTO | JUDGED])

    to_model, to_judge = contents(fake)
    assert to_model == [text_part("See "), image_part(RED), text_part(" and say")]
    assert ([part["type"] for part in to_judge], to_judge[1]) == (["text", "image_url", "text"], image_part(RED))
    assert (statuses(document), "base64" in json.dumps(document)) == (["passed"], False)


@pytest.mark.parametrize("url", ["{{photo}}", "data:image/jpeg;base64,{{photo}}"])
def test_a_prompt_may_spell_out_the_part(run, fake, url):
    run([PHOTO], prompt=json.dumps([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]))

    assert contents(fake) == [[image_part(RED)]]


def test_files_that_the_prompt_does_not_name_follow_it_and_their_type_comes_from_their_bytes(run, cli, fake):
    (cli.path / "really-a-jpeg.PNG").write_bytes(jpeg := picture(kind="JPEG"))
    (cli.path / "terms.pdf").write_bytes(PDF)

    run([{"vars": {"a": "file://really-a-jpeg.PNG", "b": "file://terms.pdf"}}], prompt="Compare")

    [[text, image, document]] = contents(fake)
    assert (text, image) == (text_part("Compare"), image_part(jpeg, "image/jpeg"))
    assert document["file"]["file_data"] == f"data:application/pdf;base64,{b64encode(PDF).decode()}"


def test_an_image_waits_for_the_turn_that_names_it(run, fake):
    run([PHOTO | {"turns": ["Hello", "{{photo}} What is this?"]}], prompt=None)

    assert contents(fake) == ["Hello", [image_part(RED), text_part(" What is this?")]]
    assert fake.requests[1]["body"]["messages"][0]["content"] == "Hello"


def test_a_datasets_cell_may_attach_a_file_of_the_project_and_no_other(run, cli, fake):
    (cli.path.parent / "private.png").write_bytes(BLUE)
    (cli.path / "in.csv").write_text("input,photo\nWhat?,file://red.png\n")
    (cli.path / "out.csv").write_text("input,photo\nWhat?,file://../private.png\n")

    cli("eval", "-t", "in.csv", "--model", "acme/small")
    refused = cli("eval", "-t", "out.csv", "--model", "acme/small")

    assert contents(fake) == [[text_part("What?"), image_part(RED)]]
    assert "outside the project" in refused.stderr


def test_a_function_gets_the_file_as_a_variable_and_in_its_messages(run):
    seen = []

    def model(prompt, context):
        seen.append((context["vars"]["photo"], context["messages"][0]["content"], json.loads(prompt)[0]["content"]))
        return "ok"

    promptgauge.evaluate(prompts=["{{photo}}"], models=[model], cases=[{"photo": "file://red.png"}])

    assert seen == [(image_part(RED)["image_url"]["url"], [image_part(RED)], [image_part(RED)])]


def test_an_app_that_reports_what_it_was_sent_does_not_store_the_image_again(run, cli):
    (cli.path / "large.png").write_bytes(RED + bytes(4 << 20))
    app = "def call_api(prompt, options, context):\n    return {'output': 'ok', 'messages': context['messages']}"
    (cli.path / "app.py").write_text(app)

    _, document = cli.evaluate([{"vars": {"text": "file://large.png"}}], providers=["file://app.py"])

    assert document["results"][0]["transcript"][0]["content"][0]["image_url"] == {"url": "[image/png file]"}


def test_a_file_is_stored_once_and_the_report_holds_only_its_thumbnail(run, cli, home):
    for _ in range(2):
        run([{"vars": {"photo": "file://red.png", "n": n}} for n in range(3)], "-o", "report.html")

    assert [path.read_bytes() for path in home.rglob("*.png")] == [RED]
    sources = re.findall(
        r'<img src="data:image(?:/|&#x2f;)jpeg;base64,([^"]+)"', (cli.path / "report.html").read_text()
    )
    sizes = [Image.open(io.BytesIO(b64decode(source.replace("&#x2f;", "/")))).size for source in sources]
    assert sizes == [(320, 240)] * 3


def test_a_resume_sends_the_stored_image_and_a_new_run_the_edited_one(run, cli, fake):
    fake.script(refusal(400, "No."), "ok")
    cli.suite([PHOTO], prompts=["{{photo}}"])
    cli("eval")
    (cli.path / "red.png").write_bytes(BLUE)

    cli("eval", "--resume")
    cli("eval")

    assert contents(fake) == [[image_part(RED)], [image_part(RED)], [image_part(BLUE)]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: RED[:200], "is damaged or cut short"),
        (lambda: b"", "is not a PNG, JPEG, GIF, WebP or PDF"),
        (lambda: SVG, "is an SVG"),
        (lambda: PDF[:30], "is a PDF that has been cut short"),
        (lambda: RED + bytes(20 << 20), "is larger than 20 MB"),
        (lambda: picture(0, size=(8000, 8000), mode="1"), "has more than 50 million pixels"),
    ],
)
def test_an_unusable_file_costs_only_its_own_result(run, cli, fake, content, cause):
    (cli.path / "bad.png").write_bytes(content())

    done, document = run([{"vars": {"photo": "file://bad.png"}} | JUDGED, PHOTO | JUDGED])

    assert (done.exit_code, statuses(document), fake.stats.requests) == (101, ["error", "passed"], 2)
    assert document["results"][0]["error"].startswith(f"bad.png {cause}")


@pytest.mark.parametrize(
    ("kind", "mode", "colour"),
    [("PNG", "RGBA", (0, 0, 0, 255)), ("PNG", "I;16", 2000), ("JPEG", "CMYK", (0, 0, 0, 255)), ("GIF", "P", (0, 0, 0))],
)
def test_a_dark_image_of_any_mode_has_a_dark_thumbnail(kind, mode, colour):
    content = picture(colour, kind, mode=mode)

    small = Image.open(io.BytesIO(thumbnail_of(reference_of(content, "x", 1 << 20), content)))

    assert max(small.getpixel((9, 9))) < 20


@given(st.sampled_from(["PNG", "JPEG", "GIF", "WEBP"]), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_a_damaged_image_is_either_refused_or_has_a_thumbnail(kind, at, damage):
    content = bytearray(picture(kind=kind, size=(20, 20)))
    at %= len(content)
    content[at : at + len(damage)] = damage

    try:
        reference = reference_of(bytes(content), "x", 1 << 20)
    except InvalidInput as refused:
        reference = None
        cause = refused.detail

    assert thumbnail_of(reference, bytes(content)).startswith(b"\xff\xd8") if reference else cause.startswith("x ")


@pytest.mark.parametrize("flag", ["--remote", "--push"])
def test_a_deployment_is_sent_a_runs_files_and_turns(run, cli, fake, tmp_path, monkeypatch, flag):
    with served(tmp_path / "deployment", fake) as deployment:
        owner = deployment.user("owner")
        monkeypatch.setenv("PROMPTGAUGE_API_KEY", owner.key)
        cli.suite([PHOTO | {"turns": ["{{photo}}", "And?"]}], prompts=None)

        done = cli("eval", flag, owner.http.base_url, "-o", "report.html")

        exported = deployment.client().get(owner.export()["downloadUrl"]).json()

    assert (done.exit_code, contents(fake)) == (0, [[image_part(RED)], "And?"])
    assert [b64decode(each["data"]) for each in exported["attachments"]] == [RED]
    assert len(exported["results"][0]["turns"]) == 2
    assert '<img src="data:image' in (cli.path / "report.html").read_text()


def test_a_push_says_which_files_it_leaves_out(run, cli, fake, tmp_path, monkeypatch):
    (cli.path / "large.png").write_bytes(BLUE + bytes(3 << 20))
    with served(tmp_path / "deployment", fake) as deployment:
        owner = deployment.user("owner")
        monkeypatch.setenv("PROMPTGAUGE_API_KEY", owner.key)

        done, _ = run(
            [PHOTO, {"description": "Scan", "vars": {"photo": "file://large.png"}}], "--push", owner.http.base_url
        )

        exported = deployment.client().get(owner.export()["downloadUrl"]).json()

    note = "The push left out 1 file, that of the case 'Scan', since a deployment takes up to 3 MB."
    assert (done.exit_code, note in done.output, exported["runs"][0]["notes"]) == (0, True, [note])
    assert [b64decode(each["data"]) for each in exported["attachments"]] == [RED]


def test_an_app_that_reports_its_prompt_does_not_store_the_image_again(cli):
    (cli.path / "red.png").write_bytes(RED)
    reply = '{"output": "Red", "messages": [{"role": "user", "content": prompt}]}'
    (cli.path / "app.py").write_text(f"def call_api(prompt, options, context):\n    return {reply}")

    _, document = cli.evaluate([PHOTO], prompts=["See {{photo}}"], providers=["file://app.py"])

    [asked] = json.loads(document["results"][0]["transcript"][0]["content"])
    assert asked["content"][1] == {"type": "image_url", "image_url": {"url": "[image/png file]"}}


def test_an_app_gets_a_turns_text_with_its_file_named_in_words(cli):
    (cli.path / "red.png").write_bytes(RED)
    (cli.path / "app.py").write_text('def call_api(prompt, options, context):\n    return context["vars"]["input"]')

    _, document = cli.evaluate([PHOTO | {"turns": ["See {{photo}}"]}], prompts=None, providers=["file://app.py"])

    assert re.fullmatch(r"See \[image \w{8}\]", document["results"][0]["output"])
