"""Takes the project's modules from the checked commit, wherever an installation points."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__))
RUNNER_MODULES = ("_pytest.config", "unittest.runner", "tox", "nox", "hatch")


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


def _is_same_code(own: str, copy: str) -> bool:
    """Whether a package's copy is that of its source. A build may leave data out, and add what it makes."""
    ours, theirs = set(_files(own)), set(_files(copy))
    paths = (ours & theirs) | {path for path in ours | theirs if path.endswith(".py")}
    return all(_is_built(path) or _read(os.path.join(own, path)) == _read(os.path.join(copy, path)) for path in paths)


class Finder:
    """Asks the other finders, and redirects an answer that leads into another copy of the project."""

    def __init__(self, probes: str) -> None:
        self.probes = probes
        self.runners: dict[str, Any] = {}
        trees = os.fsdecode(_read(os.path.join(probes, "trees")) or b"").split("\0")
        self.root, self.distribution, self.other_trees = trees[0], trees[1], trees[2:]
        self.asking: set[str] = set()
        self.folders: dict[str, tuple[str, bool] | None] = {}

    def mark(self, name: str, line: str = "") -> None:
        try:
            with open(os.path.join(self.probes, "reports", name), "ab") as file:
                file.write(os.fsencode(line))
        except OSError:
            pass  # The process runs as another user, or in a sandbox of its own.

    def twin_folder(self, folder: str) -> tuple[str, bool] | None:
        """The same folder in the checkout, and whether `folder` is known to be in this repository."""
        if folder not in self.folders:
            self.folders[folder] = self._twin_folder(os.path.realpath(folder))
        return self.folders[folder]

    def _twin_folder(self, real: str) -> tuple[str, bool] | None:
        if _is_under(real, self.root) or _is_under(real, STANDARD_LIBRARY) or _site_folder(real):
            return None
        if _is_under(real, os.path.dirname(self.probes)):
            return None  # A test made it, in the temporary folder.
        top = real
        while not os.path.lexists(os.path.join(top, ".git")):
            if top == os.path.dirname(top):
                return None
            top = os.path.dirname(top)
        # A clone within the user's checkout is a dependency. A linked worktree there has a `.git` file.
        is_clone = os.path.isdir(os.path.join(top, ".git")) and top not in self.other_trees
        known = any(_is_under(top, tree) for tree in self.other_trees[-1 if is_clone else 0 :])
        relative = os.path.relpath(top, self.other_trees[0])
        if not relative.startswith("..") and os.path.isdir(os.path.join(self.root, relative)):
            top, known = self.other_trees[0], True  # It is a submodule of the user's checkout.
        return os.path.normpath(os.path.join(self.root, os.path.relpath(real, top))), known

    def own_entry(self, entry: str) -> str:
        twin = self.twin_folder(entry) if os.path.isabs(entry) else None
        if not (twin and twin[1] and os.path.isdir(twin[0])):
            return entry
        self.mark("redirected")
        return twin[0]

    def source_of(self, relative: str) -> str | None:
        sources = (os.path.join(self.root, folder, relative) for folder in ("src", "", "lib", "python"))
        return next((path for path in sources if os.path.isfile(path)), None)

    def installed_twin(self, name: str, origin: str) -> str | None:
        """The source of a module that was installed as a copy of this project."""
        site = None if "." in name or not self.distribution else _site_folder(origin)
        if site is None:
            return None
        relative = os.path.relpath(origin, site)
        source = self.source_of(relative)
        if source is None:
            return None
        for entry in os.listdir(site):
            if entry.lower().replace(".", "_").startswith(self.distribution + "-"):
                record = _read(os.path.join(site, entry, "RECORD")) or b""
                if b"\n" + os.fsencode(relative) + b"," in b"\n" + record:
                    return source
        return None

    def redirect(self, name: str, spec: ModuleSpec) -> ModuleSpec:
        origin = spec.origin
        if not origin or not spec.has_location:
            return spec
        folder, file = os.path.split(origin)
        twin = self.twin_folder(folder)
        source = os.path.join(twin[0], file) if twin else self.installed_twin(name, origin)
        if source is None:
            return spec
        is_package = spec.submodule_search_locations is not None
        if twin and twin[1] and is_package and "." not in name and not os.path.isfile(source):
            # A copy in an ignored folder of the user's checkout, such as build/lib.
            source = self.source_of(os.path.join(name, file)) or source
        if not os.path.isfile(source):
            parent = os.path.dirname(os.path.dirname(source) if is_package else source)
            if not (twin and twin[1] and os.path.isdir(parent)):
                return spec
            if _is_built(file):
                return self.report(origin, spec)
            self.mark("redirected")
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if is_package:
            own = os.path.dirname(source)
            if not twin and _is_same_code(own, folder):
                return spec
            if any(_is_built(path) and not os.path.exists(os.path.join(own, path)) for path in _files(folder)):
                return self.report(origin, spec)  # The source cannot run without what the build made.
        from importlib.util import spec_from_file_location

        self.mark("redirected")
        return spec_from_file_location(name, source) or spec

    def report(self, origin: str, spec: ModuleSpec) -> ModuleSpec:
        self.mark(f"{os.getpid()}.foreign", origin + "\n")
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
                spec = self.redirect(name, spec)
                if name in RUNNER_MODULES:
                    self.hook_after_loading(spec)
            return spec
        except OSError:
            return None
        finally:
            self.asking.discard(name)

    def hook_after_loading(self, spec: ModuleSpec) -> None:
        loader: Any = spec.loader
        load = getattr(loader, "exec_module", None)
        if load is None or isinstance(loader, type):
            return
        if not self.runners:
            path = os.path.join(self.probes, "python", "runners.py")
            exec(compile(_read(path) or b"", f"<{path}>", "exec"), self.runners)

        def exec_module(module: ModuleType) -> None:
            load(module)
            if module.__name__ == spec.name and "hook" in self.runners:
                self.runners["hook"](self.probes, module)

        loader.exec_module = exec_module


def install(probes: str) -> None:
    finder = Finder(probes)
    finder.mark("probed")
    sys.path[:] = [finder.own_entry(entry) for entry in sys.path]
    sys.meta_path.insert(0, finder)
