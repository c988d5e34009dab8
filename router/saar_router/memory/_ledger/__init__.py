"""What happened, kept by its lifetime: `traces` expire, `presence` lapses, and `lasting` stays."""
