"""Training with `Trainer`."""
