"""Runs a model on request: its real values, and the nodes in which two versions drift apart."""
