"""Who spent what, summed by day: in the database, or else in Redis or the process."""
