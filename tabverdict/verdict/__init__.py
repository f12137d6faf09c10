"""Score, compare and cost the models, and rule on them."""
