"""Moving boards in and out: import, export, backup and doctor."""
