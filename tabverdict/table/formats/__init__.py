"""One module for each kind of file. Each opens it as a `raw.Source`."""
