import os
import signal

import pytest
from hypothesis import settings

from tests.support.fake_server import FakeServer
from tests.support.working_folder import WorkingFolder

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and nohup a hang-up. So would every command that a test starts and signals.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)

# No test may find a real key, or reach past loopback.
for name in list(os.environ):
    if name.endswith(("_API_KEY", "_BASE_URL")) or name.startswith(("AWS_", "PROMPTGAUGE_")):
        del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    CDK_DISABLE_CLI_TELEMETRY="true",
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPTGAUGE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def fake():
    """An OpenAI-compatible provider on a loopback socket."""
    with FakeServer() as server:
        yield server


@pytest.fixture
def cli(tmp_path, monkeypatch, fake):
    folder = WorkingFolder(tmp_path / "work")
    folder.path.mkdir()
    monkeypatch.chdir(folder.path)
    for name, value in fake.env.items():
        monkeypatch.setenv(name, value)
    yield folder
    folder.close()
