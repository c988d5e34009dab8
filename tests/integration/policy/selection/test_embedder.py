import asyncio
import threading
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from saar_router._embeddings import embedder as embeddings
from saar_router._embeddings.embedder import DEFAULT_MODEL, Embedder, missing_extra
from saar_router._embeddings.encoder import Encoder
from saar_router.resources.configuration import ConfigurationError

REFUND, SQL = EXAMPLES = ["I want my money back", "Write a SQL query"]


@pytest.fixture(scope="module")
def embedder():
    embedder = Embedder(DEFAULT_MODEL)
    asyncio.run(embedder.prepare(EXAMPLES))
    return embedder


@pytest.fixture
def runs(monkeypatch):
    """The threads on which the real model ran."""
    threads, embed = [], Encoder.embed

    def counted(self, text):
        threads.append(threading.current_thread())
        return embed(self, text)

    monkeypatch.setattr(Encoder, "embed", counted)
    return threads


async def test_meaning_counts_without_shared_words(embedder):
    scores = await embedder.similarities("Please refund the order", EXAMPLES)
    assert scores[SQL] < 0.2 < 0.45 < scores[REFUND]


async def test_a_message_is_embedded_once_and_off_the_loop(embedder, runs):
    callers = [
        asyncio.create_task(embedder.similarities("Join two tables", EXAMPLES)) for _ in "abc"
    ]
    await asyncio.sleep(0)
    callers[0].cancel()
    first, second = await asyncio.gather(*callers[1:])
    assert first == second == await embedder.similarities("Join two tables", EXAMPLES)
    assert len(runs) == 1
    assert runs[0] is not threading.current_thread()


@pytest.mark.parametrize(
    "text", ["", " \n", "\x00", "word " * 50_000, "退款" * 2000, "a\ud800"], ids=range(6)
)
async def test_any_text_has_a_similarity(embedder, text):
    assert all(
        -1 <= score < 0.5 for score in (await embedder.similarities(text, EXAMPLES)).values()
    )


async def test_a_folder_serves_as_the_model(embedder):
    folder = Path(hf_hub_download(DEFAULT_MODEL, "tokenizer.json", local_files_only=True)).parent
    scores = await Embedder(str(folder)).similarities(REFUND, EXAMPLES)
    assert scores[REFUND] == pytest.approx(1, abs=1e-4)


async def test_a_folder_without_a_model_says_what_it_needs(tmp_path):
    embedder = Embedder(str(tmp_path))
    await embedder.prepare([])
    with pytest.raises(ConfigurationError, match=r"tokenizer\.json and onnx/model\.onnx"):
        await embedder.prepare(EXAMPLES)


async def test_a_missing_extra_gives_the_install_line(monkeypatch):
    assert missing_extra() is None
    monkeypatch.setattr(embeddings, "find_spec", lambda module: None)
    with pytest.raises(ConfigurationError, match=r"pip install '\.\[embeddings\]'"):
        await Embedder(DEFAULT_MODEL).prepare(EXAMPLES)
