"""The pools' replicas and their health."""
