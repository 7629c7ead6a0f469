"""What a node calls: the signatures of operators, their function bodies, and what a runtime offers."""
