"""The Kubernetes operator that runs SAAR's pools and configures its routers."""

import saar_router  # noqa: F401  It serves the operator's released import paths too.
