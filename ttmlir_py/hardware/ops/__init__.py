"""The vendor's rules and L1 footprint for each device op, a file for each family."""
