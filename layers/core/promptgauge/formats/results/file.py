"""A run document on disk, read as any other run."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from promptgauge.formats.files import open_bytes, shown
from promptgauge.formats.problems import Fault
from promptgauge.model.inputs.case import Case
from promptgauge.model.inputs.variant import Model, Prompt, Variant
from promptgauge.model.results.result import Result, Score
from promptgauge.model.results.run import Run, RunSpec
from promptgauge.model.results.score import score_of
from promptgauge.model.shape import FORMAT_VERSION, Shape
from promptgauge.storage.migrations.upgrade import upgraded

S = TypeVar("S", bound=Shape)
_POSITION = re.compile(rb'"position":(\d+)\}$')
_ID = re.compile(rb'\{"id":("(?:[^"\\]|\\.)*")')


class ResultsFile:
    """A file as `-o` wrote it, with one case or result on each line, is streamed. Any other layout is read whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._held: dict[str, list[bytes]] | None = None
        document = self._head()
        whole = document is None
        document = document or self._whole()
        self._format = self._format_of(document)
        self._has_cases = not whole or "cases" in document
        head = to_json({key: document[key] for key in document.keys() - {"cases", "results"}})
        head = upgraded("head", head, self._format)
        self.run = self._parsed(Run, head)
        document |= from_json(head)
        if whole:
            self._hold(document)
        self.spec = self._parsed(RunSpec, to_json(document["spec"]))

    def cases(self) -> Iterator[Case]:
        return (self._parsed(Case, line) for line in self._lines("cases"))

    def results(self) -> Iterator[Result]:
        return (self._parsed(Result, line) for line in self._lines("results"))

    def scores(self) -> Iterator[Score]:
        """The digests are 0 when the file holds no cases."""
        scores = (score_of(result, case) for case, result in self._with_cases(self.results()))
        return (
            scores
            if self._has_cases
            else (score._replace(case_digest=0, checks_digest=0, identity=0) for score in scores)
        )

    def at(self, positions: Iterable[int]) -> Iterator[tuple[Case, Result]]:
        return self._with_cases(self._results_at(set(positions)))

    def _results_at(self, wanted: set[int]) -> Iterator[Result]:
        for line in self._lines("results"):
            if not wanted:
                return
            match = _POSITION.search(line[-40:])
            if match and int(match[1]) not in wanted:
                continue
            if (result := self._parsed(Result, line)).position in wanted:
                wanted.remove(result.position)
                yield result

    def _with_cases(self, results: Iterable[Result]) -> Iterator[tuple[Case, Result]]:
        lines = self._lines("cases")
        case = None
        for result in results:
            while case is None or case.id != result.case_id:
                line = next(lines, None)
                if line is None:
                    raise self._fault(f"a result's case {result.case_id!r} is missing or out of order")
                match = _ID.match(line)
                if match is None or b"\\" in match[1] or match[1][1:-1] == result.case_id.encode():
                    case = self._parsed(Case, line)
            yield case, result

    def _lines(self, key: str) -> Iterator[bytes]:
        if self._held is not None:
            yield from self._held[key]
            return
        opening = b'"%b":[' % key.encode()
        with open_bytes(self._path) as stream:
            if not any(line.startswith(opening) for line in stream):
                raise self._fault(f"it has no {key!r}")
            for line in stream:
                if line.startswith(b"]"):
                    return
                yield self._upgraded(key, line.rstrip(b",\r\n"))

    def _upgraded(self, key: str, line: bytes) -> bytes:
        return line if self._format == FORMAT_VERSION else upgraded(key.removesuffix("s"), line, self._format)

    def _head(self) -> dict[str, Any] | None:
        """All but the cases and results, if the file is laid out to be streamed."""
        with open_bytes(self._path) as stream:
            start = stream.read(len(b'{"formatVersion":'))
            if start != b'{"formatVersion":':
                return None
            run, spec, opening = (stream.readline().rstrip() for _ in range(3))
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - 16))
            if opening != b'"cases":[' or not stream.read().rstrip().endswith(b"\n]}"):
                return None
        try:
            return dict(from_json(start + run + spec.removesuffix(b",") + b"}"))
        except ValueError:
            return None

    def _whole(self) -> dict[str, Any]:
        with open_bytes(self._path) as stream:
            try:
                document = from_json(stream.read().removeprefix(codecs.BOM_UTF8))
            except ValueError as error:
                raise self._fault(f"it is not one whole JSON document in UTF-8 ({error})") from None
        if not isinstance(document, dict):
            raise self._fault("it is not a JSON object")
        self._format_of(document)
        if "evalId" in document:
            raise self._fault("promptfoo wrote it; run the suite with `promptgauge eval -o FILE.json`")
        if not isinstance(document.get("results"), list) or not isinstance(document.get("cases", []), list):
            raise self._fault("it has no list of 'results'")
        return document

    def _hold(self, document: dict[str, Any]) -> None:
        """Makes up what a document with only the fixed fields leaves out: its spec, its cases and the positions."""
        results = [self._parsed(Result, self._upgraded("results", to_json(result))) for result in document["results"]]
        named = {result.case_id: Case(id=result.case_id, name=result.case_name) for result in results}
        given = (self._parsed(Case, self._upgraded("cases", to_json(case))) for case in document.get("cases", ()))
        cases = list(given if self._has_cases else named.values())
        spec = self._parsed(RunSpec, to_json(document.setdefault("spec", self._implied_spec(results))))
        if not all("position" in result.model_fields_set for result in results):
            case_numbers = {case.id: n for n, case in enumerate(cases)}
            variant_numbers = {variant.name: n for n, variant in enumerate(spec.variants)}
            for result in results:
                if result.case_id not in case_numbers or result.variant not in variant_numbers:
                    raise self._fault(f"the case or variant of a result of {result.case_id!r} is missing")
                pair = case_numbers[result.case_id] * len(spec.variants) + variant_numbers[result.variant]
                result.position = pair * spec.repeat + result.repeat
        results.sort(key=lambda result: result.position)
        self._held = {"cases": [*map(to_json, cases)], "results": [*map(to_json, results)]}

    def _implied_spec(self, results: list[Result]) -> dict[str, Any]:
        summaries = self.run.summary.variants if self.run.summary else []
        prompts = {each.name: each.prompt for each in summaries}
        models = {each.name: each.model for each in summaries} | {each.variant: each.model for each in results}
        variants = [
            Variant(name=name, prompt=Prompt(template=prompts.get(name, "")), model=Model(id=model))
            for name, model in models.items()
        ]
        return {"variants": variants, "repeat": 1 + max((result.repeat for result in results), default=0)}

    def _format_of(self, document: dict[str, Any]) -> int:
        version = document.get("formatVersion", 1)
        if not isinstance(version, int) or version > FORMAT_VERSION:
            cause = f"has format {version}, and this promptgauge reads up to {FORMAT_VERSION}; upgrade promptgauge"
            raise Fault(cause, shown(self._path))
        return version

    def _parsed(self, shape: type[S], source: bytes) -> S:
        try:
            return shape.model_validate_json(source, extra="ignore")
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join([shape.__name__.lower(), *map(str, first["loc"])])
            raise self._fault(f"{where}: {first['msg']}") from None

    def _fault(self, cause: str) -> Fault:
        return Fault(f"is not a promptgauge results file: {cause}", shown(self._path))
