"""The forms in which the commands write their results."""
