"""Where a library's symbols come from: folders, archives, stores and servers."""
