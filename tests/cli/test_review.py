import json

from click.testing import CliRunner

from promptgauge import Client
from promptgauge_cli.main import promptgauge
from tests.support.cases import passing
from tests.support.deployments import served


def answering(answers, *args):
    return CliRunner().invoke(promptgauge, ["review", *args], input=answers, catch_exceptions=False)


def test_a_review_goes_on_where_it_stopped_and_corrects_each_variant(cli):
    cli.suite(passing(2), providers=["echo"], prompts=["{{text}}", "Say {{text}}"])
    cli("eval")

    assert "You have marked 1 of 4." in answering("what\nf\nq\n").output
    assert "You have marked 4 of 4." in answering("F\nfail\nf\n").output

    rates = json.loads(cli("review", "--json").stdout)["corrected"]
    assert [(rate["rate"], rate["marks"]) for rate in rates] == [(0, 2), (0, 2)]
    assert f"{rates[0]['variant']}: The checks say 100%. Corrected by your 2 marks: 0% (" in cli("show").stdout


def test_marks_follow_a_files_unchanged_outputs_into_its_next_run(cli, fake):
    fake.script(json.dumps({"score": 90, "reason": "Fine."}))
    cli.suite(passing(3), providers=["echo"])
    cli("eval")
    answering("p\nf\n")

    cli("eval", "--judge", "acme/judge", "--rubric", "Is fine")

    assert json.loads(cli("calibrate", "--run", "latest", "--json").stdout)["agreement"] == 0.5
    assert json.loads(cli("review", "--json").stdout)["corrected"] == []


def test_a_viewer_reviews_a_deployments_run(fake, tmp_path, monkeypatch):
    with served(tmp_path / "deployment", fake) as deployment:
        admin = deployment.user("team")
        viewer, url = deployment.member(admin, "viewer", "vi@example.com"), str(admin.http.base_url)
        run_id = admin.run(admin.suite_with(2)).rpartition("/")[2]
        monkeypatch.setenv("PROMPTGAUGE_API_KEY", viewer.key)

        answering("f Too curt.\n", run_id, "--remote", url)

        with Client(url, admin.key) as client:
            [mark] = client.marks(run := client.run(run_id).run)
            assert (mark.author, mark.passed, mark.comment) == ("vi@example.com", False, "Too curt.")
            client.mark(run, mark.position, False)
            assert client.review(run).agreements[0].agreement == 1
