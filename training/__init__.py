"""What makes the weights that the router ships."""
