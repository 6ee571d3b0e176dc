"""One reader a format. Each has `read(source)`, which yields neutral records."""
