"""Makes manual pages and shell completion from what a built program says of its own commands."""
