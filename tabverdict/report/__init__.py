"""The page, its summary and its charts."""
