"""What the routers and the operator agree on."""
