"""What library calls do to what we know. A call that is not described here gives an unknown value."""
