"""How close in meaning a message is to a decision's example sentences."""

import asyncio
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cachetools import LRUCache

from saar_router.resources.configuration import ConfigurationError

if TYPE_CHECKING:
    from saar_router._embeddings.encoder import Encoder, Vector

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_CACHED_MESSAGES = 4096
_MAX_CHARACTERS = 2000  # More than the model's 256 tokens; the rest would only cost time.


def missing_extra() -> str | None:
    if all(find_spec(module) for module in ("huggingface_hub", "onnxruntime", "tokenizers")):
        return None
    return "similarTo needs the embeddings extra; in the checkout, run: pip install '.[embeddings]'"


class Embedder:
    """Embeds on one thread of its own, so that it takes at most one core from the router."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self._model = model
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="embedder")
        self._encoder: Encoder | None = None
        self._examples: dict[str, Vector] = {}
        self._messages: LRUCache[bytes, asyncio.Future[Vector]] = LRUCache(_CACHED_MESSAGES)

    async def prepare(self, examples: Iterable[str]) -> None:
        """Loads the model and embeds the examples. Without examples, it loads nothing."""
        for example in set(examples).difference(self._examples):
            self._examples[example] = await self._start(example)

    async def similarities(self, text: str, examples: Sequence[str]) -> Mapping[str, float]:
        """The cosine similarity of `text` to each example."""
        text = text.strip()[:_MAX_CHARACTERS]
        if not text or not examples:
            return dict.fromkeys(examples, 0.0)
        await self.prepare(examples)
        digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
        run = self._messages.get(digest)
        if run is None or (run.done() and run.exception()):
            run = self._messages[digest] = self._start(text)
        # One caller's disconnect must not cancel the run that others share.
        vector = await asyncio.shield(run)
        return {example: float(self._examples[example] @ vector) for example in examples}

    def _start(self, text: str) -> "asyncio.Future[Vector]":
        return asyncio.get_running_loop().run_in_executor(self._thread, self._embed, text)

    def _embed(self, text: str) -> "Vector":
        if self._encoder is None:
            if message := missing_extra():
                raise ConfigurationError(message)
            from saar_router._embeddings.encoder import Encoder

            self._encoder = Encoder(self._model)
        return self._encoder.embed(text)
