"""Facts and arithmetic about chips. No xDSL and no NumPy."""
