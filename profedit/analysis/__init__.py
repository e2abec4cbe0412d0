"""Questions about a profile: profile in, rows out. The terminal, Python and reports call these."""
