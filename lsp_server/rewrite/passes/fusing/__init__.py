"""The pass `fuse`: primitives become composite operators. It is written as pattern passes."""
