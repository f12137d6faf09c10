"""Create, configure, upgrade and run a project."""
