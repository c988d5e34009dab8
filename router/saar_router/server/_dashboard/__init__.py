"""The dashboard's pages, and a trace in words."""
