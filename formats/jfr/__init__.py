"""The recordings of JDK Flight Recorder, and of async-profiler in the same format."""
