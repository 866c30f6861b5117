"""From recorded addresses to lines, functions and callers."""
