"""What scripts/accuracy and scripts/benchmark are made of."""
