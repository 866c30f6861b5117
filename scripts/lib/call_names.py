"""usage: call_names.py ROOT

Refuses code that tests a call's name or kind. What a call is stands in the calls.tbl files, and code asks its traits.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# These choose words by a call's name, or derive the traits for older runs.
EXEMPT = ("format/calls.py", "findings/wording.py")

IN_C = re.compile(r"\b(str[a-z]*(cmp|str)|memcmp|fnmatch|regexec)\s*\([^;]*\bcall\w*(->|\.)(name|kind)\b")
NAMES = ("call", "kind", "cause_call", "root_call")
TEXT_METHODS = (
    "startswith",
    "endswith",
    "lower",
    "upper",
    "replace",
    "partition",
    "rpartition",
    "split",
    "find",
    "str",
)


def is_name_or_kind(node: ast.AST) -> bool:
    """`line.call`, `row["kind"]`, or a variable `call`."""
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Constant) and node.slice.value in NAMES
    if isinstance(node, ast.Attribute):
        return node.attr in NAMES and not re.search("span|schedule", ast.unparse(node.value))
    return isinstance(node, ast.Name) and node.id == "call"


def is_fixed(node: ast.AST) -> bool:
    """A text, a constant, or a collection of them."""
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(map(is_fixed, node.elts))
    if isinstance(node, ast.Name):
        return node.id.isupper()
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value != ""


def is_test(node: ast.AST) -> bool:
    if isinstance(node, ast.Compare):
        sides = [node.left, *node.comparators]
        return any(map(is_name_or_kind, sides)) and any(map(is_fixed, sides))
    if isinstance(node, ast.Match):
        return is_name_or_kind(node.subject)
    if isinstance(node, ast.Subscript):
        return is_fixed(node.value) and is_name_or_kind(node.slice)
    if isinstance(node, ast.Attribute):
        return is_name_or_kind(node.value) and node.attr in TEXT_METHODS
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return False
    owner = node.func.value
    if is_name_or_kind(owner):
        return any(map(is_fixed, node.args))
    return (is_fixed(owner) or ast.unparse(owner) == "re") and any(map(is_name_or_kind, node.args))


def faults(root: Path) -> Iterator[str]:
    for path in sorted((root / "analysis" / "src").rglob("*.py")):
        if not str(path).endswith(EXEMPT):
            lines = {getattr(node, "lineno", 0) for node in ast.walk(ast.parse(path.read_text())) if is_test(node)}
            yield from (f"{path.relative_to(root)}:{line}" for line in sorted(lines))
    for path in sorted(path for folder in ("src", "collector") for path in (root / folder).rglob("*.[ch]")):
        text = path.read_text()
        for found in IN_C.finditer(text):
            yield f"{path.relative_to(root)}:{len(text[: found.end()].splitlines())}"


if __name__ == "__main__":
    sys.exit(
        "\n".join(f"{place}: ask the call's traits, not its name or kind" for place in faults(Path(sys.argv[1]))) or 0
    )
