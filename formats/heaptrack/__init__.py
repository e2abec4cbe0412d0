"""The recordings of heaptrack."""

from profedit.formats._reading.signatures import matches

is_heaptrack = matches(rb"v [0-9a-f]{5,6}(?: [0-9a-f]+)?\r?\n[A-Za-z] ", b"v 1")
