"""`/v1/models`, in one body that OpenAI's and Anthropic's clients and Codex can all read."""

from typing import Any

from fastapi import APIRouter

from saar_router.policy.routes import RoutingTable
from saar_router.policy.state import Pool
from saar_router.protocols.errors import ApiError
from saar_router.server._api.context import Context
from saar_router.server._api.host import ApiHost

# Codex requires this field, and uses it in place of its own system prompt.
_CODEX_INSTRUCTIONS = (
    "You are a coding agent working in the user's terminal and repository. Use the tools to read "
    "the code before you change it, make the smallest change that does the job, check the result "
    "by running it, and finish with a short summary. Follow any AGENTS.md instructions."
)


def _window(pools: list[Pool]) -> int | None:
    """The smallest, because a tool loop cannot leave its pool when it outgrows it."""
    return min(filter(None, (pool.context_length for pool in pools)), default=None)


def _pools(table: RoutingTable, name: str, caller: str) -> list[Pool]:
    routed = [ref.pool for route in table.routes_for(name, caller) for ref in route.refs]
    pools = [table.pools[name]] if name in table.pools else routed
    return [pool for pool in pools if pool.spec.admits(caller)]


def _entry(name: str, pools: list[Pool]) -> dict[str, Any]:
    window = _window(pools)
    sizes = ("context_length", "max_model_len", "max_input_tokens") if window else ()
    return {
        "id": name,
        "object": "model",
        "type": "model",
        "display_name": name,
        "created": 0,
        "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
        "owned_by": "saar",
        **dict.fromkeys(sizes, window),
    }


def _codex_entry(name: str, pools: list[Pool], priority: int) -> dict[str, Any]:
    return {
        "slug": name,
        "display_name": name,
        "context_window": _window(pools),
        "priority": priority,
        "visibility": "list",
        "supported_in_api": True,
        "supported_reasoning_levels": [],
        "support_verbosity": False,
        "shell_type": "unified_exec",
        "truncation_policy": {"mode": "tokens", "limit": 10_000},
        "experimental_supported_tools": [],
        "base_instructions": _CODEX_INSTRUCTIONS,
    }


def model_routes(service: ApiHost) -> APIRouter:
    routes = APIRouter()

    @routes.get("/v1/models")
    async def list_models(context: Context) -> Any:
        table, caller = service.loaded.table, context.caller.name
        names = [*table.models_of(caller), *table.pools]
        models = {name: pools for name in names if (pools := _pools(table, name, caller))}
        return {
            "object": "list",
            "data": [_entry(name, pools) for name, pools in models.items()],
            "has_more": False,
            "first_id": next(iter(models), None),
            "last_id": next(reversed(models), None),
            "models": [_codex_entry(*model, rank) for rank, model in enumerate(models.items(), 1)],
        }

    @routes.get("/v1/models/{name:path}")
    async def get_model(name: str, context: Context) -> Any:
        if pools := _pools(service.loaded.table, name, context.caller.name):
            return _entry(name, pools)
        raise ApiError(404, "model_not_found", f"The model {name!r} does not exist.", param="model")

    return routes
