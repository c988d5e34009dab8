"""The request path: one turn, from its body to the last byte of its reply."""
