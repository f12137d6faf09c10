"""The LightGBM models, and their export to ONNX."""
