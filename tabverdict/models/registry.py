"""The models that a roster may list. Each is the module of that name in this package."""

BASELINE = "gbt"

SECTIONS = {"gbt": "gbt", "mlp": "mlp", "ndtf": "model", "forest": "forest"}
"""The block of params.yaml that configures each model."""
