"""Random programs and systems for tools/fuzz.py."""
