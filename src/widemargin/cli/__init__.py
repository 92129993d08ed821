"""The `widemargin` command, and in `libsvm` the stand-ins for LIBSVM's programs."""
