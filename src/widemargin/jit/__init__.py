"""How compiled code is built and run: vectors, the disk cache and threads."""
