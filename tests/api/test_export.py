import pytest

from tests.support.deployments import expect


def test_an_export_holds_every_run_of_this_account_and_nothing_of_another(deployment, owner, pro):
    pro.suite_with(1)
    suite = owner.suite_with(2)
    runs = [owner.run(suite, models=["echo"]).rpartition("/")[2] for _ in range(11)]

    document = expect(deployment.client().get(owner.export()["downloadUrl"]), 200)

    assert document["account"]["id"] == owner.account.id
    assert [len(document[name]) for name in ("suites", "cases", "results", "sweeps")] == [1, 2, 22, 0]
    assert [run["id"] for run in document["runs"]] == [result["runId"] for result in document["results"][::2]] == runs
    assert owner.key not in str(document)


def test_an_export_expires_with_its_file(deployment, pro):
    export = pro.export()

    deployment.clock.advance(24 * 3600)

    assert pro.http.get(f"/api/account/exports/{export['id']}").status_code == 404
    assert [name for name in deployment.stored() if export["id"] in name] == []


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_fifty_thousand_results_are_exported(deployment, owner):
    owner.run(owner.suite_with(50), models=["echo"], repeat=1000)

    document = expect(deployment.client().get(owner.export()["downloadUrl"]), 200)

    assert [result["position"] for result in document["results"]] == list(range(50_000))
