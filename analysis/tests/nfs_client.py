"""Runs `pcntr` as on an NFS client, whose jobs run on other clients: nfs_client.py cto|nocto ABSENT ARGUMENT...

It follows Linux's fs/nfs/dir.c. A name that a look-up did not find stays absent until the client sees that its
directory has changed (nfs_neg_need_reval). Within acdirmin it looks at the directory only when that is opened, and with
the mount option nocto not even then (nfs_lookup_verify_inode). ABSENT is a name that was looked up before, or empty.
"""

import builtins
import errno
import functools
import io
import os
import sys

mount, earlier = sys.argv.pop(1), sys.argv.pop(1)
absent = {earlier}
real_stat = os.stat


def exists(path):
    try:
        return bool(real_stat(path))
    except OSError:
        return False


def look_up(path):
    parent = os.path.dirname(path)
    if parent != path:
        look_up(parent)
    if path in absent or not exists(path):
        absent.add(path)
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)


def through_the_cache(call, opens, path=".", *arguments, **keywords):
    if not isinstance(path, int) and keywords.get("dir_fd") is None:
        whole = os.path.abspath(os.fsdecode(path))
        creates = call is real_open and set(arguments[0] if arguments else keywords.get("mode", "r")) & set("wxa")
        look_up(os.path.dirname(whole) if creates else whole)
        if opens and mount == "cto":
            absent.difference_update([name for name in absent if os.path.dirname(name) == whole and exists(name)])
    return call(path, *arguments, **keywords)


real_open = io.open
builtins.open = io.open = functools.partial(through_the_cache, real_open, False)
for name, opens in {"stat": False, "lstat": False, "scandir": True, "listdir": True}.items():
    setattr(os, name, functools.partial(through_the_cache, getattr(os, name), opens))

if __name__ == "__main__":
    from pcntr.cli import main

    main()
