"""The text and the binary output of Austin, a sampler for Python."""
