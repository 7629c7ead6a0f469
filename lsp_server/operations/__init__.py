"""Whole jobs on models that the command line, the editor and the Python API share."""
