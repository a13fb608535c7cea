"""Runs at the start of every Python process of a check: keeps imports in the checkout, and counts tests."""

from __future__ import annotations

import os
import sys

import _vouchsafe_imports
import _vouchsafe_runners


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    probes = os.path.dirname(here)
    os.environ.pop("VOUCHSAFE_SHIM", None)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    _vouchsafe_imports.install(probes, _vouchsafe_runners.hooks(probes))

    # The file of this name that this one hides still has to run.
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


_start()
