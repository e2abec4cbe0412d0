"""The log of Mozilla's jprof."""
