"""Turns Python text, whole or half-typed, into a syntax tree."""
