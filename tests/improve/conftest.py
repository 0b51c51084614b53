import pytest


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch, fake):
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name, value in fake.env.items():
        monkeypatch.setenv(name, value)
    return folder
