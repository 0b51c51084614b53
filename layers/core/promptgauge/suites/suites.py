"""One account's suites and cases."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from promptgauge.jobs.backend import Backend
from promptgauge.jobs.purge_request import request_purge
from promptgauge.model.clock import new_id
from promptgauge.model.errors import Conflict, InvalidInput
from promptgauge.model.inputs.attachment import attachments_in
from promptgauge.model.inputs.case import Aliases, Case
from promptgauge.model.inputs.suite import GIT, REMOTE, Suite
from promptgauge.model.service.account import Account
from promptgauge.model.shape import Page
from promptgauge.storage.backends.table import LAST
from promptgauge.storage.repositories.layout import checked
from promptgauge.storage.repositories.suites import SuiteStore, case_groups
from promptgauge.storage.repositories.tombstones import Tombstone, Tombstones
from promptgauge.suites.attachments import Attachments
from promptgauge.suites.requests import CaseChanges, CaseRequest, RemoteSuiteRequest, SuiteChanges, SuiteRequest


class Suites:
    """What brings in the checks and providers is imported where it is used: reading never needs them."""

    def __init__(self, backend: Backend, account: Account) -> None:
        self._backend, self._account = backend, account
        self._plan = backend.plan_of(account)
        self._store = SuiteStore(backend.table, account.id)

    def create(self, request: SuiteRequest) -> Suite:
        from promptgauge.suites.rules import check_prompts, check_shared

        suite = Suite(id=new_id(), created_at=self._backend.clock.stamp(), **dict(request))
        check_prompts(suite, self._plan)
        check_shared(suite.checks, self._plan)
        return self._store.create(suite)

    def get(self, suite_id: str) -> Suite:
        return self._store.get(suite_id)

    def page(self, cursor: str | None = None) -> Page[Suite]:
        """Newest first."""
        return self._store.page(cursor)

    def update(self, suite_id: str, changes: SuiteChanges) -> Suite:
        from promptgauge.suites.rules import check_prompts, check_shared

        def change(suite: Suite) -> None:
            _require_editable(suite)
            check_shared(changes.checks or [], self._plan)
            for field, value in changes:
                if value is not None:
                    setattr(suite, field, value)
            if changes.prompt_template is not None or changes.prompts is not None:
                check_prompts(suite, self._plan)

        return self._store.update(suite_id, change)

    def delete(self, suite_id: str) -> None:
        self._store.delete(suite_id)
        self._purge()

    def cases(self, suite_id: str, cursor: str | None = None) -> Page[Case]:
        self._store.require(suite_id)
        return self._store.cases(suite_id).page(cursor)

    def cases_from(self, suite_id: str, case_id: str = "", *, backwards: bool = False) -> Iterator[Case]:
        """Streams them from this id, or with none from either end."""
        self._store.require(suite_id)
        cases, case_id = self._store.cases(suite_id), case_id and checked(case_id)
        return cases.all(up_to=case_id or LAST, newest_first=True) if backwards else cases.all(since=case_id)

    def case(self, suite_id: str, case_id: str) -> Case:
        self._store.require(suite_id)
        return self._store.cases(suite_id).get(case_id)

    def add_case(self, suite_id: str, request: CaseRequest) -> Case:
        return self.add_cases(suite_id, [case_of(request)])[0]

    def copy_case(self, from_suite_id: str, suite_id: str, request: CaseRequest) -> Case:
        """The files that it names come along from the other suite."""
        source, target = (Attachments(self._backend, self._account, id_) for id_ in (from_suite_id, suite_id))
        for reference in attachments_in(request.variables):
            target.add(source.content(reference))
        return self.add_case(suite_id, request)

    def add_cases(self, suite_id: str, cases: Iterable[Case]) -> list[Case]:
        """Each gets a new id. None is added unless all are sound and there is room for all."""
        suite, most = self._store.get(suite_id), self._plan.max_cases
        _require_editable(suite)
        added = [case.model_copy(update={"id": new_id()}) for case in islice(cases, most + 1)]
        if suite.case_count + len(added) > most:
            raise InvalidInput(
                f"This suite has {suite.case_count:,}. Delete a case, or start another suite.",
                title=f"Each suite can have up to {most:,} cases",
            )
        self._check(suite_id, added)
        done = 0
        for group in case_groups(added):
            try:
                self._store.add_cases(suite_id, group, at_most=most)
            except InvalidInput as full:
                if done:
                    raise InvalidInput(f"The suite filled up after the first {done:,}.", title=full.title) from None
                raise
            done += len(group)
        return added

    def update_case(self, suite_id: str, case_id: str, changes: CaseChanges) -> Case:
        _require_editable(self._store.get(suite_id))

        attached: set[str] = set()

        def change(case: Case) -> None:
            attached.update(attachments_in(case.variables))
            _apply(changes, case)
            self._check(suite_id, [case])

        case = self._store.cases(suite_id).update(case_id, change)
        if attached.difference(attachments_in(case.variables)):
            # Deleting a case that never was has the purge look for files that nothing uses.
            self._backend.table.write(
                Tombstones(self._backend.table, self._account.id).creation(Tombstone(suite_id, new_id()))
            )
            self._purge()
        return case

    def delete_case(self, suite_id: str, case_id: str) -> None:
        _require_editable(self._store.get(suite_id))
        self._store.delete_case(suite_id, case_id)
        self._purge()

    def delete_cases(self, suite_id: str, case_ids: Sequence[str]) -> None:
        """Passes over any that are gone already."""
        _require_editable(self._store.get(suite_id))
        self._store.delete_cases(suite_id, case_ids)
        self._purge()

    def remote(self, request: RemoteSuiteRequest) -> Suite:
        from promptgauge.jobs.admission import require_paid

        def describe(suite: Suite) -> None:
            suite.name, suite.description, suite.case_count = request.name, request.description, request.case_count

        require_paid(self._plan)
        source = REMOTE + request.source
        # A sender that still runs 0.1.0 goes on using the former name.
        suite = self._store.of_source(source) or self._store.once_known_as(source) or self._inherited(request)
        draft = Suite(id=new_id(), name=request.name, source=source, created_at=self._backend.clock.stamp())
        return self._store.update((suite or self._store.create(draft)).id, describe)

    def upload(self, suite_id: str, upload_id: str, batch: int, cases: Sequence[Case]) -> None:
        """Keeps one batch of the cases for a remote run. They keep their ids, by which runs are paired."""
        from promptgauge.jobs.admission import require_paid

        if not (self._store.get(suite_id).source or "").startswith(REMOTE):
            raise Conflict("Only a suite made by POST /api/remote-evaluations takes uploads.")
        require_paid(self._plan)
        self._check(suite_id, cases)
        self._store.put_upload(suite_id, upload_id, batch, cases, self._backend.clock.now())

    def _inherited(self, request: RemoteSuiteRequest) -> Suite | None:
        """A former name starts with its checkout's folder: the sender's, or in CI the repository's own name."""
        if not request.source.startswith(GIT) or not request.former_source or request.former_source.startswith(GIT):
            return None
        source = REMOTE + request.source
        if own := self._store.known_as(source, REMOTE + request.former_source):
            return own
        repository, _, path = request.source.removeprefix(GIT).partition(":")
        for former in (suite.source for suite in self._store.all() if suite.source):
            folder, _, within = former.removeprefix(REMOTE).partition("/")
            if former.startswith(REMOTE) and (folder.lower(), within) == (repository.rpartition("/")[2], path):
                return self._store.known_as(source, former)
        return None

    def _purge(self) -> None:
        request_purge(self._backend, self._account.id)

    def _check(self, suite_id: str, cases: Sequence[Case]) -> None:
        from promptgauge.suites.rules import check_case

        for number, case in enumerate(cases, 1):
            try:
                check_case(case, self._plan)
            except InvalidInput as invalid:
                if len(cases) == 1:
                    raise
                raise InvalidInput(f"Case {number:,} ({case.name[:120]}): {invalid.detail}") from None
        Attachments(self._backend, self._account, suite_id).claim(cases)


def case_of(request: CaseRequest) -> Case:
    case = Case(id="", name=request.name, aliases={})
    _apply(request, case)
    return case


def aliases_of(case: Case) -> Aliases:
    """The variables that are the `input` or the `expected` text under a column's name, and are edited with it."""
    texts = {"input": case.variables.get("input"), "expected": case.expected or ""}
    aliases = _likely_aliases(case) if case.aliases is None else case.aliases
    return {
        name: of for name, of in aliases.items() if isinstance(texts[of], str) and case.variables.get(name) == texts[of]
    }


def _likely_aliases(case: Case) -> Aliases:
    """0.1.0 kept no record. Its import copied a column to a later variable, and named the case after its input."""
    names = list(case.variables)
    has_expected = case.variables.get("expected") == (case.expected or "")
    text = " ".join(str(case.variables.get("input", "")).split())
    is_named_after_input = case.name == text or (case.name.endswith("…") and text.startswith(case.name[:-1]))
    aliases: Aliases = {"expected": "expected"} if has_expected else {}
    for of in ("expected", "input"):
        if (has_expected or (of == "input" and is_named_after_input)) and (value := case.variables.get(of)):
            columns = [name for name in names[: names.index(of)] if case.variables[name] == value]
            if len(columns) == 1 and columns[0] not in ("input", "expected"):
                aliases[columns[0]] = of
    return aliases


def _apply(fields: CaseRequest | CaseChanges, case: Case) -> None:
    given, aliases, earlier = fields.model_fields_set, aliases_of(case), dict(case.variables)
    for field in given - {"input", "variables", "name"}:
        setattr(case, field, getattr(fields, field))
    case.name = fields.name or case.name
    if fields.input is not None and fields.variables.get("input", fields.input) != fields.input:
        raise InvalidInput("input: `variables` has another `input`. Send one of them.")
    if "variables" in given:
        case.variables = {name: value for name, value in case.variables.items() if name == "input"} | fields.variables
    if fields.input is not None:
        case.variables["input"] = fields.input
    elif "input" in given and "input" not in fields.variables:
        case.variables.pop("input", None)
    now = {"input": case.variables.get("input", earlier.get("input")), "expected": case.expected or ""}
    case.variables |= {name: now[of] for name, of in aliases.items() if case.variables.get(name) == earlier[name]}
    if given & {"input", "expected", "variables"}:  # one that was given its own value stays apart from now on
        case.aliases = {name: of for name, of in aliases.items() if case.variables.get(name) == now[of]}
    has_input = case.is_conversation or str(case.variables.get("input", "")).strip()
    if case.variables.keys() <= {"input"} and not has_input:
        raise InvalidInput("input: a case needs an input, or other variables.")


def _require_editable(suite: Suite) -> None:
    if suite.source:
        raise Conflict("This suite is kept in a file. Edit it there.")
