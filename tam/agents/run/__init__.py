"""`tam run`: work the board with any agent program."""
