"""Seeded solves on every route, judged by independent oracles. `python -m campaign --help` runs the long form."""
