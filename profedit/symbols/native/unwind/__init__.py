"""Find the callers in copies of a thread's stack, by the unwind tables of its binaries."""
