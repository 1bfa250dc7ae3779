"""Makes new records of vendor calls, which the footprint rules were not fitted to."""
