import textwrap

import pytest

from promptgauge.formats.suite.evaluation import load_evaluation
from promptgauge.formats.suite.request import EvalRequest
from promptgauge.model.errors import PromptgaugeError


class Project:
    """A working folder with a user's files in it."""

    def __init__(self, root):
        self.root = root

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if isinstance(content, str) else content)
        return path

    def load(self, suite=None, check_model=None, **request):
        if suite is not None:
            self.write("promptgauge.yaml", suite)
        else:
            request.setdefault("models", ["echo"])
        return load_evaluation(EvalRequest(**request), check_model)

    def cases(self, suite=None, **request):
        return list(self.load(suite, **request).cases)

    def dataset(self, name, content, **request):
        self.write(name, content)
        return self.cases(datasets=[name], **request)

    def problems(self, suite=None, **request):
        with pytest.raises(PromptgaugeError) as raised:
            self.cases(suite, **request)
        return raised.value.detail.splitlines()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path.resolve())
