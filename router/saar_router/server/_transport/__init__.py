"""The clients' sockets."""
