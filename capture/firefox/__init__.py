"""Desktop Firefox on this machine."""
