"""Atomic files, Parquet, YAML documents and the workspace."""
