"""Changes what a model asks of its caller and gives back. Each module makes one kind of edit."""
