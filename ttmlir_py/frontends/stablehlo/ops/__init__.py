"""How each StableHLO op becomes TTIR, a family to a file."""
