"""Bring old Gecko and processed versions to today's shape."""
