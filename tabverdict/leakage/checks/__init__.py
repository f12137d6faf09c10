"""The audit's checks. Each takes a `Study` and yields findings, or none where it does not apply."""
