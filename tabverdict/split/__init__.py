"""Set the test rows aside, and plan the folds."""
