"""Split rows without leakage, and audit the table for it."""
