"""Sets and reads who may open a file."""

import os
import struct

import pytest


def readers(file):
    status = file.stat()
    return "everyone" if status.st_mode & 0o004 else f"group {status.st_gid}" if status.st_mode & 0o040 else "owner"


def other_group():
    """A group that files can be given, other than the one that they get."""
    groups = ({54321} if os.geteuid() == 0 else set(os.getgroups())) - {os.getegid()}
    return min(groups) if groups else pytest.skip("this user is in only one group")


def give_acl(path, named, group, others, kind="access"):
    """`named` is what one user of no consequence may do. The layout is that of linux/posix_acl_xattr.h."""
    entries = [(0x01, 7, -1), (0x02, named, 54321), (0x04, group, -1), (0x10, named | group, -1), (0x20, others, -1)]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", value)
    except (OSError, AttributeError):
        pytest.skip("this file system has no POSIX ACLs")
