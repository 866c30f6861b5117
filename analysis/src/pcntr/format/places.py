"""Places in a program's code, as they are on every PE."""

import os
from typing import NamedTuple

Address = tuple[str, int]
Stack = tuple[Address, ...]
"""The module and offset of each return address, innermost first."""


class SiteKey(NamedTuple):
    """Identifies a call site on every PE. Past the limit on sites, further ones share a key without a module."""

    call: str
    module: str
    offset: int

    @property
    def address(self) -> str:
        return f"{os.path.basename(self.module)}+{self.offset:#x}" if self.module else "other sites"
