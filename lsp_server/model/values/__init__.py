"""What stored tensors hold: their printing, their statistics and their quantization."""
