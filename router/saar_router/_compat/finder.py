"""Serves the import paths of `moved`."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from saar_router._compat.moved import MOVED


class MovedModules(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        places = [import_module(name) for name in MOVED[module.__name__]]
        if len(places) == 1:
            sys.modules[module.__name__] = places[0]
            return
        for place in reversed(places):
            vars(module).update({k: v for k, v in vars(place).items() if not k.startswith("__")})
