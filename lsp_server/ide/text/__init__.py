"""Editor queries on a model's text, be it written by the user or the view of a binary model."""
