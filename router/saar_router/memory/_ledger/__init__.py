"""What happened: traces, totals, and who is present."""
