"""Firefox OS."""
