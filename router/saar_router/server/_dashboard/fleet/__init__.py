"""The pools' load and health over all routers, now and lately."""
