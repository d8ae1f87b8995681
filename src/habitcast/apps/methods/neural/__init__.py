"""What the methods that need PyTorch share: one training loop, and one way to run and export the result."""
