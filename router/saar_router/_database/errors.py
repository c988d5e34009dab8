"""The error that any code may catch without importing a database library."""


class DatabaseUnavailable(Exception):
    """A later try may succeed. The message holds no secret, but may name a host."""
