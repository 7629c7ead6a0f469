"""Checks the code that calls models. It never imports or runs that code."""
