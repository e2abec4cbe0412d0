"""The files of cProfile and profile."""
