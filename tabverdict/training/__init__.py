"""Cross-validation and model selection, on this machine or on Ray."""
