"""A sentence-embedding model on ONNX Runtime. Importing this needs the embeddings extra."""

from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from saar_router.resources.configuration import ConfigurationError

Vector = NDArray[np.float32]

_MAX_TOKENS = 256


class Encoder:
    def __init__(self, model: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._tokenizer = Tokenizer.from_file(_locate(model, "tokenizer.json")).compile()
            self._session = onnxruntime.InferenceSession(
                _locate(model, "onnx/model.onnx"), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # The three libraries' errors share no narrower base.
            raise ConfigurationError(
                f"cannot load the embedding model {model}: {error}. Name a model on the hub, "
                "or a folder, that holds tokenizer.json and onnx/model.onnx"
            ) from error

    def embed(self, text: str) -> Vector:
        """The mean of the tokens' vectors, scaled to length 1."""
        text = text.encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.
        tokens = self._tokenizer.encode(text, padding=None, truncation=Truncation(_MAX_TOKENS))
        ids = np.array([tokens.ids], dtype=np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        inputs = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        mean: Vector = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)


def _locate(model: str, file: str) -> str:
    if Path(model).is_dir():
        return str(Path(model, file))
    try:
        # A cached model starts without the hub, and stays the same from one start to the next.
        return hf_hub_download(model, file, local_files_only=True)
    except LocalEntryNotFoundError:
        return hf_hub_download(model, file)
