"""Name the addresses of machine code."""
