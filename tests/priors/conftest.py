import pytest
from ollama_stub import OllamaStub, replay


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A server whose model, "stub", replays the shipped rows."""
    monkeypatch.setenv("MESA_TIMA_CACHE", str(tmp_path / "cache"))
    with OllamaStub(replay()) as stub:
        yield stub
