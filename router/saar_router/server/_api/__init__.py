"""Every route but the three for inference."""
