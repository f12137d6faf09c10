"""The neural decision tree forest (NDTF)."""
