"""One module for each subcommand, which defines a command of its own name."""
