"""OpenRouter's `reasoning_details`, which a tool loop must send back whole."""

from saar_router.protocols.translation.wire import Json

_TEXTS = ("text", "summary")


class Details:
    """A stream sends one detail in pieces, and its signature holds only for the joined text."""

    def __init__(self) -> None:
        self._details: list[Json] = []
        self._pieces: list[dict[str, list[str]]] = []
        self.are_signed = False

    def add(self, piece: Json) -> str:
        """Returns the piece's text."""
        if not self._continues(piece):
            self._details.append({})
            self._pieces.append({})
        self.are_signed |= bool(piece.get("signature") or piece.get("data"))
        detail, text = self._details[-1], ""
        for name, value in piece.items():
            detail[name] = value if value or name not in detail else detail[name]
            if name in _TEXTS and isinstance(value, str):
                self._pieces[-1].setdefault(name, []).append(value)
                text += value
        return text

    def _continues(self, piece: Json) -> bool:
        last = self._details[-1] if self._details else None
        if last is None or last.get("data") or (last.get("signature") and piece.get("text")):
            return False
        return all(last.get(name) == piece.get(name) for name in ("type", "index"))

    def whole(self) -> list[Json]:
        return [
            detail | {name: "".join(texts) for name, texts in pieces.items()}
            for detail, pieces in zip(self._details, self._pieces, strict=True)
        ]
