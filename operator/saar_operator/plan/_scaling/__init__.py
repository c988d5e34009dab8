"""How many replicas an autoscaled pool runs."""
