"""Clean-up: one spelling for each computation, and no work that need not be done."""
