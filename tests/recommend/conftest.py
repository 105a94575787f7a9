import pytest

from tests.support.routines import publish_routines
from tests.support.tiny_qwen import build_tiny_qwen


@pytest.fixture(scope="session")
def output(tmp_path_factory):
    return publish_routines(tmp_path_factory.mktemp("routines"))


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """Overrides that make every model train in a second or two."""
    folder = build_tiny_qwen(tmp_path_factory.mktemp("causal"), causal=True, hidden_size=32)
    return [
        *("generative.width=16", "generative.layers=1", "generative.history=8"),
        *("generative.epochs=4", "generative.learning_rate=0.03"),
        *(f"llm.model={folder}", "llm.history=2", "llm.examples=32", "llm.learning_rate=0.01"),
    ]
