"""SAAR: a session-aware router for LLM agents."""

import sys

from saar_router._compat.finder import MovedModules

sys.meta_path.append(MovedModules())
