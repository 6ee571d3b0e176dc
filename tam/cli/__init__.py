"""The command line: typer commands, the JSON envelope, and output for people."""
