"""Reading, indexing and saving models, and the tensors stored in them."""
