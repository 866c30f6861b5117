"""A function's name as its source has it."""

import re
from functools import lru_cache

_CLONE = re.compile(r"( \[clone .*|\.(constprop|isra|part|cold|lto_priv|llvm|_omp_fn|omp_outlined)\b.*)")
_OPERATOR = re.compile(r"(?<!\w)operator(\(\)|\[\]|[-+*/%^&|~!=<>,]+| [\w:]+)")
_INNERMOST_BRACKETS = re.compile(r"\([^()]*\)( const)?|<[^<>]*>|\[abi:\w+\]")
_LAMBDA = re.compile(r"::(\{lambda|\$_|'lambda).*")
_FORTRAN_MODULE = re.compile(r"__(\w+)_MOD_(\w+)")
_LIBRARY_VARIANT = re.compile(r"^_+(GI_+)?(libc_|IO_|new_|ieee754_)*|_(avx|sse|evex|erms|fma).*|@.*")
_HELD = "\0"


@lru_cache(maxsize=1 << 16)
def plain_name(symbol: str) -> str:
    """Without types, and without the marks that a compiler adds to copies. A lambda is part of its function."""
    name, removed = _CLONE.sub("", symbol), 1
    operator = _OPERATOR.search(name)
    name = _OPERATOR.sub(_HELD, name)
    while removed:
        name, removed = _INNERMOST_BRACKETS.subn("", name)
    if in_module := _FORTRAN_MODULE.fullmatch(name):
        return "::".join(in_module.groups())
    name = _LAMBDA.sub("", name).rstrip(" &").rpartition(" ")[2].replace("::::", "::").removeprefix("::")
    return name.replace(_HELD, operator[0] if operator else "") or symbol


def library_name(symbol: str) -> str:
    """`memmove`, for the copy of it that the C library has chosen for the processor."""
    return _LIBRARY_VARIANT.sub("", plain_name(symbol)) or symbol


def python_name(qualified: str) -> str | None:
    """A comprehension or lambda is part of its function. None if its name does not say which that is."""
    return ".".join(part for part in qualified.split(".") if part == "<module>" or not part.startswith("<")) or None


def goes_by(symbol: str, wanted: str) -> bool:
    """A name may leave out namespaces, classes and modules, and the underscore that Fortran compilers append."""
    name = f"::{plain_name(symbol)}"
    return wanted == symbol or name.endswith((f"::{wanted}", f".{wanted}", f"::{wanted.lower()}_"))
