"""The build's step that fetches uPlot. Without it the dashboard still shows its tables."""

import os
import platform
import runpy
import shutil
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_FETCH = runpy.run_path(str(Path(__file__).with_name("fetch.py")))
_MACHINES_WITH_NODE_WHEELS = ("x86_64", "amd64", "aarch64", "arm64")


def _is_wanted() -> bool:
    return not os.environ.get("SAAR_BUILD_OFFLINE") and not _FETCH["is_present"]()


class ChartLibrary(BuildHookInterface):
    def dependencies(self) -> list[str]:
        has_wheel = platform.machine().lower() in _MACHINES_WITH_NODE_WHEELS
        needs_npm = _is_wanted() and not shutil.which("npm")
        return [_FETCH["NPM_FROM_PYPI"]] if needs_npm and has_wheel else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        try:
            if _is_wanted():
                _FETCH["fetch"]()
        except _FETCH["FetchError"] as error:
            self.app.display_warning(f"The dashboard will have no charts: {error}")
