"""Linux perf on this machine."""
