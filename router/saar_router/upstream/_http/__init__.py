"""The wire to the pools."""
