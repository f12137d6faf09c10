"""Score, compare and cost the models, and write the page."""
