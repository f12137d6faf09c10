"""The torch models, and what they share: inputs, loss and the training loop."""
