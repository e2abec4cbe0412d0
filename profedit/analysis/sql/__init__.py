"""Profiles as tables, and SQL on them."""
