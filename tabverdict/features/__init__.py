"""Fit preprocessing and build it as an ONNX graph."""
