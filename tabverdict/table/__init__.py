"""Read files, and infer and enforce their schema."""
