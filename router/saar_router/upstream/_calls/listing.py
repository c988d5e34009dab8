"""What a backend's GET /models says of its models."""

from contextlib import suppress

import msgspec

from saar_router.protocols._reported import MAX_PLAUSIBLE_TOKENS


class _LlamaCppMeta(msgspec.Struct):
    n_ctx: int | None = None


class _Model(msgspec.Struct):
    id: str = ""
    max_model_len: int | None = None
    context_length: int | None = None
    max_context_length: int | None = None
    context_window: int | None = None
    max_input_tokens: int | None = None
    meta: _LlamaCppMeta | None = None


class _Models(msgspec.Struct):
    data: list[_Model]


def _models(listing: bytes) -> list[_Model]:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return msgspec.json.decode(listing, type=_Models).data
    return []


def model_names(listing: bytes) -> list[str]:
    return [model.id for model in _models(listing)]


def reported_window(listing: bytes, name: str) -> int | None:
    models = _models(listing)
    # A server with one model may take any name for it.
    for model in models if len(models) == 1 else [m for m in models if m.id == name]:
        sizes = (
            *(model.max_model_len, model.context_length, model.max_context_length),
            *(model.context_window, model.max_input_tokens, model.meta and model.meta.n_ctx),
        )
        # Some servers write -1 or 0 for a window that they do not know.
        return next((size for size in sizes if size and 0 < size <= MAX_PLAUSIBLE_TOKENS), None)
    return None
