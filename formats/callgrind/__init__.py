"""The text of Callgrind, Cachegrind and Xdebug."""
