"""Benchmarks. Each module that `__main__` lists has `run(models)`, which returns a section of Markdown."""
