"""One manifest into one resource, or into faults that say what to change."""

from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from saar_router.resources._findings import Finding
from saar_router.resources._kinds import KIND_NAMES, KINDS, AnyResource, Key
from saar_router.resources.base import GROUP, NAME_PATTERN
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.match import NOT_BLANK_PATTERN


def suggest(name: str, known: list[str], cutoff: float = 0.6) -> str:
    """A closing clause that names the nearest of `known`, if one is near enough."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    nearest = get_close_matches(name.lower(), by_lower, n=1, cutoff=cutoff)
    return f"; did you mean {by_lower[nearest[0]]}?" if nearest else ""


def is_foreign(manifest: dict[Any, Any]) -> bool:
    """Whether this is another API group's object, such as a Secret beside the pools."""
    api_version, kind = manifest.get("apiVersion"), manifest.get("kind")
    return (
        isinstance(api_version, str)
        and isinstance(kind, str)
        and GROUP not in api_version.lower()
        and not suggest(kind, list(KINDS), cutoff=0.85)
    )


def parse_resource(manifest: dict[Any, Any]) -> AnyResource:
    kind, metadata = manifest.get("kind"), manifest.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    subject = Key(str(kind or "object"), str(name or "(unnamed)"))
    if subject.kind not in KINDS:
        message = f"must be {KIND_NAMES}{suggest(str(kind), list(KINDS))}"
        raise ConfigurationError(Finding(subject=subject, field="kind", message=message))
    schema = KINDS[subject.kind].schema
    try:
        return schema.model_validate(manifest)
    except ValidationError as error:
        faults = (
            Finding(subject=subject, field=_path(each["loc"]), message=_cause(schema, each))
            for each in error.errors()
        )
        raise ConfigurationError(*faults) from None


def _path(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)[1:]


def _cause(schema: type[BaseModel], error: ErrorDetails) -> str:
    given = error["input"]
    match error["type"]:
        case "extra_forbidden":
            *parents, name = error["loc"]
            return "unknown field" + suggest(str(name), _field_names(schema, parents), cutoff=0)
        case "missing":
            return "is required"
        case "value_error":
            return str(error["ctx"]["error"])
        case "model_type" | "dict_type":
            return "must be a mapping of fields"
        case "list_type":
            return "must be a list, as in [a, b]"
        case "string_type" if not isinstance(given, list | dict):
            return f"must be text, but YAML reads it as {given!r}; put it in quotes"
        case "float_type" | "int_type" | "bool_type" if isinstance(given, str):
            return f"{_requirement(error)}, not the text {given!r}"
        case "string_pattern_mismatch" if error["ctx"]["pattern"] == NAME_PATTERN:
            return f"{given!r} must be a Kubernetes name: lower-case letters, digits, - and ."
        case "string_pattern_mismatch" if error["ctx"]["pattern"] == NOT_BLANK_PATTERN:
            return "must not be blank"
    return _requirement(error)


def _requirement(error: ErrorDetails) -> str:
    return error["msg"].replace("Input should", "must", 1)


def _field_names(schema: type[BaseModel], path: list[int | str]) -> list[str]:
    fields = {field.alias or name: field for name, field in schema.model_fields.items()}
    steps: list[int | str] = [step for step in path if isinstance(step, str)]
    if not steps:
        return list(fields)
    return _field_names(_schemas_in(fields[str(steps[0])].annotation)[0], steps[1:])


def _schemas_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [schema for argument in get_args(annotation) for schema in _schemas_in(argument)]
