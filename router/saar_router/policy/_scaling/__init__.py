"""How many replicas a pool's sessions need, which the routers measure and the operator acts on."""
