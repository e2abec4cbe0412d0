"""Bytes in and out: sources, sinks, compression, HTTP, and what users type or save."""
