"""The policy's second door: what a reply means for the session, for learning and for costs."""
