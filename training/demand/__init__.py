"""The training of the default demand estimate."""
