"""What the kinds have in common."""

from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

GROUP = "saar.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

NAME_PATTERN = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"

Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=253)]
Text = Annotated[str, Field(min_length=1, max_length=1024)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=0)]

# For enum fields: strict validation would take only enum members, and YAML gives strings.
FromText = Field(strict=False)


def _drop_default(schema: dict[str, Any]) -> None:
    del schema["default"]


# The API server writes a CRD's defaults into every object. That would override a provider, and the
# last release's operator refuses an object with a field that it does not know.
_DefaultOnRead = Field(json_schema_extra=_drop_default)


class Keyword(StrEnum):
    """One of a fixed set of words, in any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((word for word in cls if word.lower() == str(value).lower()), None)


class Schema(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        allow_inf_nan=False,
        extra="forbid",
        frozen=True,
        serialize_by_alias=True,
        strict=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, fields: Any) -> Any:
        """A field without a value counts as left out, as it does in Kubernetes."""
        if not isinstance(fields, dict):
            return fields
        known = {field.alias for field in cls.model_fields.values()}
        return {
            key: value for key, value in fields.items() if value is not None or key not in known
        }


class KeyRef(Schema):
    name: Name
    """The object's name, in the same namespace."""

    key: Annotated[str, Field(pattern=r"^[-._a-zA-Z0-9]+$", max_length=253)]
    """The key within the object."""


class Metadata(Schema):
    model_config = ConfigDict(extra="ignore")

    name: Name
    uid: str | None = None
    generation: int | None = None


class Resource(Schema):
    api_version: Literal["saar.dev/v1alpha1"]
    metadata: Metadata
    status: dict[str, Any] | None = Field(default=None, exclude=True)

    @property
    def name(self) -> str:
        return self.metadata.name
