"""ELF files: their layout, symbol tables and stubs."""
