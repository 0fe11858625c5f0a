"""Named changes that give an engine a program it can take.

A rewrite only appends columns, so a solution maps back by truncation, and a start maps forward by appending.
"""
