"""Use a model file. Needs none of the training libraries."""
