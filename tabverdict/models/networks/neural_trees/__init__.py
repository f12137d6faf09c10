"""The layers and kernels of the neural decision tree forest."""
