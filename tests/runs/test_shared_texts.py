"""A long variable that many cases have."""

from promptgauge.model.clock import new_id
from promptgauge.model.inputs.case import Case, CheckSpec
from tests.runs.test_purge import all_stored, delete_cases, settle
from tests.runs.test_steps import Bench

MANUAL = "THE MANUAL\n" + 'Größe: "a\\b"\n' * 5000


class Readers(Bench):
    def add(self, text):
        variables = {"input": MANUAL if text != "<0>" else text}
        case = Case(id=new_id(), name=text, variables=variables, checks=[CheckSpec(type="min-chars", value=1)])
        self.suites.add_cases(self.suite.id, [case], at_most=1000)


def test_it_is_stored_once_and_read_whole(fake):
    bench = Readers(fake, 20)
    bench.finish()

    view = bench.view
    assert [case.variables["input"] for case in view.cases()] == ["<0>", *[MANUAL] * 19]
    assert [result.prompt[0]["content"] for result in view.results()] == ["<0>", *[MANUAL] * 19]
    page = view.page(None)
    assert (page.items[1].output, 1 < len(page.items) < 10) == (MANUAL, True)
    path = f"accounts/acme/suites/{bench.suite.id}/runs/{bench.run_id}"
    blobs = [bench.backend.blobs.get(name) for name in bench.backend.blobs.names(f"{path}/")]
    stored = b"".join([*blobs, *(item.body for item in bench.backend.table.query(path))])
    assert stored.count(b"THE MANUAL") <= 2  # the first case to have it keeps its own


def test_it_is_erased_with_the_last_case_that_has_it(fake, home):
    bench = Readers(fake, 4)
    bench.finish()

    delete_cases(bench, "<1>", "<2>")
    settle(bench, times=2)
    assert bench.outputs == ["<0>", MANUAL]

    delete_cases(bench, "<3>")
    settle(bench, times=2)
    assert (bench.outputs, "THE MANUAL" in all_stored(home)) == (["<0>"], False)
