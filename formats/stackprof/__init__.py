"""The dumps of stackprof, the sampling profiler for Ruby."""
