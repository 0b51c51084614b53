"""A large import as a job of the state machine, under the functions' policies."""

import pytest

from promptgauge.storage.repositories.suites import SuiteStore
from tests.stack.test_web import visitor_of
from tests.support.sites import words

pytestmark = pytest.mark.slow

ROWS = [f"row {n}" for n in range(100)]


def test_an_import_is_all_or_none_and_can_be_tried_again_and_undone(stack):
    visitor = visitor_of(stack, "owner")
    suite, store = visitor.suite(cases=1), SuiteStore(stack.backend.table, visitor.account.id)
    suite_id = suite.rpartition("/")[2]
    address = visitor.post(f"{suite}/import", files={"file": ("a.csv", "\n".join(["input", *ROWS]))}).url.path

    def after(posted):
        visitor.post(posted).raise_for_status()
        stack.settle()
        return [case.name for case in store.cases(suite_id).all()], store.get(suite_id).case_count

    stack.network.refuse("BatchWriteItem", "AccessDeniedException", times=1000)
    assert after(address) == (["case 0"], 1)
    assert "No case was imported." in words(visitor.get(address))

    stack.network.mend()
    assert after(address) == after(address) == (["case 0", *ROWS], 101)
    assert after(f"{address}/undo") == (["case 0"], 1)
    assert [key for key in stack.stored() if "/gone" in key or "/hide/" in key or key.startswith("active")] == []
