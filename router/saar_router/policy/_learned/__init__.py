"""The Learned selector: rated sessions in, a pool for a new session out."""
