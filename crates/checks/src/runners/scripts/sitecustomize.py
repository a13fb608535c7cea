"""Runs at the start of every Python process of a check: keeps imports in the checkout, and counts tests.

Any version of Python may read this file, so it holds no syntax that an old one refuses.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
os.environ.pop("VOUCHSAFE_SHIM", None)
sys.path[:] = [_entry for _entry in sys.path if _entry != _here]

if sys.hexversion >= 0x03070000:
    _path = os.path.join(_here, "imports.py")
    _probe = type(sys)("vouchsafe")
    with open(_path, "rb") as _file:
        # Coverage tools leave out code whose file name stands in angle brackets.
        exec(compile(_file.read(), "<" + _path + ">", "exec"), vars(_probe))
    _probe.install(os.path.dirname(_here))

# The file of this name that this one hides still has to run.
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
