"""Create, configure, run and release a project."""
