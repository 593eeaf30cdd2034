"""Where imports come from: `salt` from pinch or python_path, and anything else from the host's own packages before python_path."""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

from . import errors, link, shared, standin

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType
    from typing import Any

# Packages that Salt has removed. A module that tries one of them has something else to fall back on.
REMOVED = ("salt.ext.six", "salt.ext.tornado", "salt.ext.ipaddress", "salt.log", "salt.transport.client", "salt.utils.locales")
# What modules expect in the opts, beside pinch's own settings.
DEFAULT_OPTS: "dict[str, object]" = {"features": {}, "fips_mode": False, "pillar_roots": {}, "saltenv": None, "pillarenv": None}


class PythonPath:
    """The setting python_path: local folders, or a copy of what has been imported from the controller's."""

    def __init__(self) -> None:
        self.top_level: "Sequence[str]" = ()
        self.local: "Sequence[str]" = ()
        self.copy = ""

    def has_salt(self) -> bool:
        return "salt" in self.top_level

    def find(self, name: str) -> "ModuleSpec | None":
        if self.local:
            return PathFinder.find_spec(name, list(self.local))
        found = link.ask("import", name=name)
        if found is None:
            return None
        if found.endswith("/"):
            spec = ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = [found]
            return spec
        if name.partition(".")[0] not in ("salt", "saltext"):
            return _spec(name, _LibrarySource(name, found))
        return _spec(name, (_SaltLoaderSource if name == "salt.loader.lazy" else SourceFileLoader)(name, found))


python_path = PythonPath()
# While a module of the tree is imported, so can the others in its folder be. They come last, since many are named after a library.
neighbours: "list[str]" = []


def _spec(name: str, loader: SourceFileLoader) -> ModuleSpec:
    spec = ModuleSpec(name, loader, origin=loader.path)
    spec.has_location = True
    if loader.is_package(name):
        spec.submodule_search_locations = [os.path.dirname(loader.path)]
    return spec


class _LibrarySource(SourceFileLoader):
    """The copy of a library lacks its compiled parts. However it fails without them, those who can do without it expect an ImportError."""

    def exec_module(self, module: "ModuleType") -> None:
        try:
            super().exec_module(module)
        except ImportError:
            raise
        except Exception as error:
            why = f"{self.name} from python_path, which gives only pure Python, failed with {type(error).__name__}: {error}"
            raise ImportError(why, name=self.name) from error


class _SaltLoaderSource(SourceFileLoader):
    """Salt's own loader lists folders, so it must not see a copy that has only what was imported."""

    def exec_module(self, module: "ModuleType") -> None:
        super().exec_module(module)
        refresh = module.LazyLoader._refresh_file_mapping

        def fetch_and_refresh(self: "Any") -> None:
            for folder in self.module_dirs:
                if folder.startswith(python_path.copy + os.sep):
                    link.ask("folder", name=os.path.relpath(folder, python_path.copy).replace(os.sep, "."))
            refresh(self)

        module.LazyLoader._refresh_file_mapping = fetch_and_refresh


class FirstFinder:
    """Comes before Python's own finders, so that neither a Salt on the host nor a stale copy is imported."""

    def find_spec(self, name: str, path: "Sequence[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        if name.startswith("salt.loaded."):
            return None
        if name == "logging":
            return _with_logs(PathFinder.find_spec(name))
        is_salt = name.partition(".")[0] == "salt"
        in_copy = python_path.copy and path and all(folder.startswith(python_path.copy) for folder in path)
        if is_salt and not python_path.has_salt():
            spec = _own_salt(name)
        elif name == "salt" or in_copy:
            spec = python_path.find(name)
        else:
            return None
        if spec is None:
            raise ModuleNotFoundError(f"No module named '{name}'", name=name)
        return spec


class _LoggingSource(SourceFileLoader):
    def exec_module(self, module: "ModuleType") -> None:
        super().exec_module(module)
        _send_logs_to_pinch()


def _with_logs(spec: "ModuleSpec | None") -> "ModuleSpec | None":
    """logging is set up when a module first imports it."""
    if spec and isinstance(spec.loader, SourceFileLoader):
        spec.loader = _LoggingSource(spec.name, spec.loader.path)
    return spec


def _send_logs_to_pinch() -> None:
    from . import logs

    logs.install(shared.log_level, python_path.has_salt())


def _own_salt(name: str) -> "ModuleSpec | None":
    if name.startswith(tuple(removed + "." for removed in REMOVED)) or name in REMOVED:
        return None
    stem = errors.RUNTIME + name.replace(".", os.sep)
    for path in (stem + ".py", os.path.join(stem, "__init__.py")):
        if os.path.exists(path):
            return _spec(name, standin.OwnSource(name, path))
    return ModuleSpec(name, standin.Absent(), is_package=True)  # type: ignore[arg-type]  # Importing its base class is slow.


class LastFinder:
    """Is asked for what the host does not seem to have."""

    def __init__(self) -> None:
        self.epoch = 0

    def find_spec(self, name: str, path: "Sequence[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        spec = None
        if self.epoch != shared.epoch:
            self.epoch = shared.epoch
            _notice_new_packages()
            spec = PathFinder.find_spec(name, path)
        top = name.partition(".")[0]
        # A package of the host's is not filled up with the parts of another version. A namespace is meant to be.
        may_have = top in python_path.top_level and not getattr(sys.modules.get(name.rpartition(".")[0]), "__file__", None)
        if spec is None and may_have and python_path.copy:
            spec = python_path.find(name)
        if spec is None and path is None:
            spec = PathFinder.find_spec(name, neighbours)
        return spec


def _notice_new_packages() -> None:
    """An earlier state may have installed a library, even the first in its folder."""
    import site

    for folder, finder in list(sys.path_importer_cache.items()):
        if finder is None:
            del sys.path_importer_cache[folder]
        elif hasattr(finder, "invalidate_caches"):
            finder.invalidate_caches()
    folders = site.getsitepackages() if hasattr(site, "getsitepackages") else []  # The site of an old virtualenv lacks it.
    if site.ENABLE_USER_SITE and site.USER_SITE:
        folders.append(site.USER_SITE)
    for folder in folders:
        if folder not in sys.path and os.path.isdir(folder):
            site.addsitedir(folder)


def install(utils: "Sequence[str]", top_level: "Sequence[str]", local: "Sequence[str]", copy: str) -> None:
    python_path.top_level, python_path.local, python_path.copy = top_level, local, copy
    sys.path += [*utils, *local]
    sys.meta_path[:] = [FirstFinder(), *sys.meta_path, LastFinder()]
    # pickle and the like import a class's module again by its name, and with it the packages above.
    sys.modules["salt.loaded"] = standin.Module("salt.loaded")
    if "logging" in sys.modules or not os.path.isfile(os.path.join(os.path.dirname(os.__file__), "logging", "__init__.py")):
        __import__("logging")  # A site file has imported it already, or it has no source, so nothing would notice.
        _send_logs_to_pinch()


def file_of(name: str) -> str:
    """Return the file of a module of python_path, and import none of the packages above it."""
    if python_path.copy:
        candidates = [link.ask("import", name=name) or ""]
    else:
        stems = [os.path.join(folder, *name.split(".")) for folder in python_path.local]
        candidates = [stem + ending for stem in stems for ending in (os.sep + "__init__.py", ".py")]
    for path in candidates:
        if os.path.isfile(path):
            return str(path)
    raise ModuleNotFoundError(f"python_path has no module named '{name}'", name=name)


_completed = False


def complete_opts() -> None:
    """Add the defaults that Salt's own code counts on, once some of that has been imported."""
    global _completed
    defaults = DEFAULT_OPTS
    if not _completed and python_path.has_salt() and "salt" in sys.modules:
        _completed = True
        try:
            config = importlib.import_module("salt.config")
        except ImportError:
            pass  # A module that needs them needs what is missing too, and says so.
        else:
            of_master = config.DEFAULT_MASTER_OPTS if shared.opts.get("__role") == "master" else {}
            defaults = {**config.DEFAULT_MINION_OPTS, **of_master, **defaults}
    for name, default in defaults.items():
        shared.opts.setdefault(name, default)


def enforce_depends(functions: "dict[str, Any]", kind: str, name: str) -> None:
    """Take out the functions whose @depends is not met."""
    depends = vars(sys.modules.get("salt.utils.decorators", sys)).get("Depends")
    if depends is not None:
        depends.enforce_dependencies(functions, "module" if kind == "modules" else kind, name)
