"""What the routers get."""
