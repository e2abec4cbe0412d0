"""What both readers and writers use."""
