"""What the targets with Gecko's profiler share."""
