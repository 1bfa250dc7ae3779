"""The TTCore, TTIR and TTNN dialects, and their text."""
