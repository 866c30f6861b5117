"""The program's own code, from samples of its stacks. docs/code.md has the method."""
