"""What Apple's profilers export: xctrace's XML, Instruments' deep copy, and `sample`."""
