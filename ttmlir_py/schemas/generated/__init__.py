"""Layouts of the `.fbs` schemas, written by tools/generate_bindings.py."""
