"""A configuration from files, checked as far as can be without serving it."""

from saar_router._embeddings.embedder import missing_extra
from saar_router.policy.routes import RoutingTable
from saar_router.resources.configuration import ConfigurationError
from saar_router.resources.files import FileLoad


def faults_of(load: FileLoad) -> list[str]:
    try:
        table = RoutingTable(load.configuration, {})
    except ConfigurationError as error:
        return [*load.faults, *error.faults]
    install_line = missing_extra() if table.examples else None
    return load.faults + [
        f"RoutingDecision {route.name}: {install_line}"
        for route in table.routes.values()
        if install_line and route.matcher.examples
    ]
