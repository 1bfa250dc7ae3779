"""File formats: program binaries and system descriptors."""
