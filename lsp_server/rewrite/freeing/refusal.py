"""Why a dim cannot be freed."""


class Unproved(Exception):
    """The message names the node or the tensor in the way, and follows "Cannot free 'batch': "."""
