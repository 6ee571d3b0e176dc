"""Commands that are more than one operation: they read files, stream, or run other programs."""
