"""The lasting record in SQLite or PostgreSQL. Only `errors` and `batches` are quick to import."""
