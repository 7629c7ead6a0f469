"""Parts of the model that nothing needs."""
