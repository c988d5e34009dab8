"""A real router before simulated pools and agents, so that each view of the dashboard is filled."""
