"""Takes the project's modules from the checked commit, wherever an installation points."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__))


def _is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)


def _site_folder(path: str) -> str | None:
    for name in ("/site-packages/", "/dist-packages/"):
        if name in path + "/":
            return (path + "/").rpartition(name)[0] + name.rstrip("/")
    return None


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def _files(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for name in names:
            yield os.path.relpath(os.path.join(parent, name), folder)


def _is_built(name: str) -> bool:
    return name.endswith((".so", ".dylib", "_version.py"))


class Finder:
    """Asks the other finders, and mends an answer that leads into another copy of the project."""

    def __init__(self, probes: str, hooks: dict[str, Callable[[Any], None]]) -> None:
        self.probes = probes
        self.hooks = hooks
        trees = os.fsdecode(_read(os.path.join(probes, "trees")) or b"").split("\0")
        self.root, self.distribution, self.other_trees = trees[0], trees[1], trees[2:]
        self.asking: set[str] = set()
        self.folders: dict[str, tuple[str, bool] | None] = {}

    def twin_folder(self, folder: str) -> tuple[str, bool] | None:
        """The same folder in the checkout, and whether `folder` is known to be in this repository."""
        if folder not in self.folders:
            self.folders[folder] = self._twin_folder(os.path.realpath(folder))
        return self.folders[folder]

    def _twin_folder(self, real: str) -> tuple[str, bool] | None:
        if _is_under(real, self.root) or _is_under(real, STANDARD_LIBRARY) or _site_folder(real):
            return None
        top = real
        while not os.path.lexists(os.path.join(top, ".git")):
            if top == os.path.dirname(top):
                return None
            top = os.path.dirname(top)
        known = any(_is_under(top, tree) for tree in self.other_trees)
        relative = os.path.relpath(top, self.other_trees[0])
        if not relative.startswith("..") and os.path.isdir(os.path.join(self.root, relative)):
            top = self.other_trees[0]  # It is a submodule of the user's checkout.
        return os.path.normpath(os.path.join(self.root, os.path.relpath(real, top))), known

    def own_entry(self, entry: str) -> str:
        twin = self.twin_folder(entry) if os.path.isabs(entry) else None
        return twin[0] if twin and twin[1] and os.path.isdir(twin[0]) else entry

    def installed_twin(self, name: str, origin: str) -> str | None:
        """The source of a module that was installed as a copy of this project."""
        site = None if "." in name or not self.distribution else _site_folder(origin)
        if site is None:
            return None
        relative = os.path.relpath(origin, site)
        sources = (os.path.join(self.root, folder, relative) for folder in ("src", "", "lib", "python"))
        source = next((path for path in sources if os.path.isfile(path)), None)
        if source is None:
            return None
        for entry in os.listdir(site):
            if entry.lower().replace(".", "_").startswith(self.distribution + "-"):
                record = _read(os.path.join(site, entry, "RECORD")) or b""
                if b"\n" + os.fsencode(relative) + b"," in b"\n" + record:
                    return source
        return None

    def mend(self, name: str, spec: ModuleSpec) -> ModuleSpec:
        origin = spec.origin
        if not origin or not spec.has_location:
            return spec
        folder, file = os.path.split(origin)
        twin = self.twin_folder(folder)
        source = os.path.join(twin[0], file) if twin else self.installed_twin(name, origin)
        if source is None:
            return spec
        is_package = spec.submodule_search_locations is not None
        if not os.path.isfile(source):
            parent = os.path.dirname(os.path.dirname(source) if is_package else source)
            if not (twin and twin[1] and os.path.isdir(parent)):
                return spec
            if _is_built(file):
                return self.report(origin, spec)
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if is_package:
            own = os.path.dirname(source)
            theirs = list(_files(folder))
            if any(_is_built(path) and not os.path.exists(os.path.join(own, path)) for path in theirs):
                # The source cannot run without what the build made, so the copy serves if it is the same.
                code = {path for path in (*theirs, *_files(own)) if path.endswith(".py") and not _is_built(path)}
                same = all(_read(os.path.join(own, path)) == _read(os.path.join(folder, path)) for path in code)
                return spec if same and not twin else self.report(origin, spec)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, source) or spec

    def report(self, origin: str, spec: ModuleSpec) -> ModuleSpec:
        with open(os.path.join(self.probes, "reports", f"{os.getpid()}.foreign"), "ab") as file:
            file.write(os.fsencode(origin) + b"\n")
        return spec

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in self.asking:
            return None
        self.asking.add(name)
        try:
            later = sys.meta_path[sys.meta_path.index(self) + 1 :] if self in sys.meta_path else []
            answers = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
            spec = next((answer for answer in answers if answer is not None), None)
            if spec is not None:
                spec = self.mend(name, spec)
                if name in self.hooks:
                    _after_loading(spec, self.hooks[name])
            return spec
        except OSError:
            return None
        finally:
            self.asking.discard(name)


def _after_loading(spec: ModuleSpec, hook: Callable[[Any], None]) -> None:
    loader: Any = spec.loader
    load = getattr(loader, "exec_module", None)
    if load is None or isinstance(loader, type):
        return

    def exec_module(module: ModuleType) -> None:
        load(module)
        if module.__name__ == spec.name:
            hook(module)

    loader.exec_module = exec_module


def install(probes: str, hooks: dict[str, Callable[[Any], None]]) -> None:
    finder = Finder(probes, hooks)
    sys.path[:] = [finder.own_entry(entry) for entry in sys.path]
    sys.meta_path.insert(0, finder)
