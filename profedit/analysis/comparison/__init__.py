"""Compare two profiles, or two sets of repeated runs, and judge what grew."""
