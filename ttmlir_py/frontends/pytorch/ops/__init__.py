"""What each ATen op is in TTIR, a file for each family."""
