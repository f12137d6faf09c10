"""What every network shares: its inputs, its loss and the one training loop."""
