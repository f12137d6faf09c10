"""Look for leaks before anything is trained."""
