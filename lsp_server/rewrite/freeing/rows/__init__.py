"""Frees a batch, and proves that each row gets what the model gave it alone.

The new model is the old one run on all rows at once. A tensor that does not depend on the rows keeps its
values. Any other has the batch on a `BatchAxis`, and there holds each row's old tensor. An operator's rule
lists the `Way`s in which that stays true from its inputs to its outputs, each with the edit that it takes.
Any choice of ways that agree on all places is then right, so the search for one can fail but not err.
"""
