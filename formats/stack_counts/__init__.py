"""Stacks with counts, as DTrace and bpftrace print their aggregations."""
