"""The program's own code, from samples of its stacks. docs/reference/code.md has the method."""
