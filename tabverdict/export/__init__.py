"""Assemble and write a model file."""
