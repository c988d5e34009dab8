"""The one module here that imports no database library, so that any code may catch its error."""


class DatabaseUnavailable(Exception):
    """A later try may succeed. The message holds no secret, but may name a host."""
