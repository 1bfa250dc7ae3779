"""What each op computes, as one NumPy function, in a file for each family."""
