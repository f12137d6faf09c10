"""One module for each family of leaks."""
