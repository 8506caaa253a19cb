"""The command line: a file for each group of commands, and the only code that draws."""
