"""Propose a schema from a sample of the table. Only `init` does this."""
