"""Sends a plain `pip install` to the user packages of the sandbox's home folder.

pip does that by itself when it finds the interpreter's packages read-only, but access() knows nothing of Landlock.
"""

import os
import sys


def _is_plain_install() -> bool:
    words = {word.split("=")[0] for word in sys.argv}
    if "install" not in words or sys.prefix != sys.base_prefix:
        return False
    program = os.path.basename(sys.orig_argv[-len(sys.argv)]).removeprefix("-m")
    elsewhere = {"-t", "--target", "--prefix", "--root", "--python"}
    return program.rstrip("0123456789.") == "pip" and words.isdisjoint(elsewhere)


if _is_plain_install():
    os.environ.setdefault("PIP_USER", "1")
