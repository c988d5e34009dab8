"""GPU-hours and waits of one pool over a simulated day, under several ways of sizing it."""
