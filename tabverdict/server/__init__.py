"""Serve model files over HTTP."""
