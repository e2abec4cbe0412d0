"""Split DWARF, which `symbolic` does not read: skeletons, .dwo files and .dwp packages."""
