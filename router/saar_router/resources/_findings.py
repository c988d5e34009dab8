"""A fault or a warning, with the place that it is about."""

from dataclasses import dataclass

from saar_router.resources._kinds import Key


@dataclass(frozen=True, kw_only=True)
class Finding:
    file: str = ""
    subject: Key | None = None
    field: str = ""
    """As in `spec.modelRefs[0].name`."""
    message: str

    def __str__(self) -> str:
        return _joined(self.file, self.subject, self.detail)

    @property
    def detail(self) -> str:
        """For a reader who has the object before them."""
        return _joined(self.field, self.message)

    def is_about(self, key: Key) -> bool:
        """A fault that was raised as a string can name its object only in its text."""
        return self.subject == key if self.subject else f"{key}:" in self.message


def _joined(*parts: object) -> str:
    return ": ".join(str(part) for part in parts if part)
