"""The tensors that the model stores."""
