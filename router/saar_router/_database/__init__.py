"""The lasting record in SQLite or PostgreSQL. It is imported only for `--database-url`."""
