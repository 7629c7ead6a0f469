"""Recognises the parts of a network by what they compute, whatever their names.

`idioms` finds operators that were spelled out in arithmetic, `attention` and `linear` find the blocks around
those, and `repeats` finds layers. `parts` holds what they find.
"""
