"""The rules: who may do what to a task, and the one function that does it."""
