"""The names under `salt` that pinch's own package lacks. They import, and fail the call that uses them."""

import importlib
import os
from importlib.machinery import SourceFileLoader
from types import ModuleType

from . import dunders, errors, loader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any, NoReturn

# Salt's files whose modules go by another name.
VIRTUAL_NAMES = {
    **dict.fromkeys(("aptpkg", "yumpkg", "zypperpkg", "pacmanpkg", "apkpkg"), "pkg"),
    "cmdmod": "cmd",
    "groupadd": "group",
    "ini_manage": "ini",
    "linux_sysctl": "sysctl",
    "logmod": "log",
    "pip_state": "pip",
    "sysmod": "sys",
    "systemd_service": "service",
    "useradd": "user",
}
# Grains call these, since they have no __salt__.
QUIET_COMMANDS = {"_run_quiet": "run", "_run_all_quiet": "run_all", "_retcode_quiet": "retcode"}
# Functions that Salt has moved out of salt.utils. Formulas look for them to tell an old Salt from a new one.
MOVED_FROM_UTILS = """
    backup_minion check_whitelist_blacklist clean_kwargs compare_versions flopen fopen fpopen get_hash get_user is_darwin is_freebsd
    is_linux is_proxy is_sunos is_true is_windows mkstemp path_join rm_rf safe_rm shlex_split to_bytes to_str to_unicode traverse_dict
    traverse_dict_and_list version_cmp warn_until which which_bin
"""


class Module(ModuleType):
    """A module of the package salt, whose attributes need not be imported first."""

    def __getattr__(self, name: str) -> "Any":
        if name.startswith("__") or (self.__name__ == "salt.utils" and name in MOVED_FROM_UTILS.split()):
            raise AttributeError(f"module '{self.__name__}' has no attribute '{name}'")
        parts = self.__name__.split(".")
        if len(parts) == 3 and parts[1] in ("modules", "states"):
            function = QUIET_COMMANDS.get(name, name.rstrip("_"))
            return dunders.built_in(parts[1], f"{VIRTUAL_NAMES.get(parts[2], parts[2])}.{function}")
        if "__path__" not in vars(self):
            return Lacking(f"{self.__name__}.{name}")
        try:
            return importlib.import_module(f"{self.__name__}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{self.__name__}.{name}":
                raise
            raise AttributeError(f"module '{self.__name__}' has no attribute '{name}'") from None


class Lacking(Module):
    """A module, class, function or constant of Salt's. Nothing tells which, so any use but naming an attribute fails."""

    def fail(self, *_: object, **__: object) -> "NoReturn":
        errors.unsupported(self.__name__, loader.WAY_OUT)

    __call__ = __getitem__ = __iter__ = __len__ = __contains__ = __int__ = __float__ = __index__ = __enter__ = __exit__ = fail
    __str__ = __format__ = __fspath__ = __add__ = __radd__ = __or__ = __ror__ = __lt__ = __gt__ = __le__ = __ge__ = fail
    __bool__ = __mro_entries__ = __instancecheck__ = __subclasscheck__ = fail
    del fail

    def __init__(self, name: str, *bases: "Any") -> None:
        if bases:  # Before Python 3.7, this is how a class statement uses its base.
            next(base for base in bases[0] if isinstance(base, Lacking))()
        super().__init__(name)

    def __eq__(self, other: object) -> bool:
        return self is other if other is None or isinstance(other, ModuleType) else self()

    __hash__ = ModuleType.__hash__


class OwnSource(SourceFileLoader):
    """Loads a file of pinch's own package."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        module.__class__ = Module


class Absent:
    """Loads what that package has no file for."""

    def create_module(self, spec: "ModuleSpec") -> ModuleType:
        parent, _, name = spec.name.rpartition(".")
        if parent == "salt.utils" and name in MOVED_FROM_UTILS.split():
            raise ModuleNotFoundError(f"No module named '{spec.name}'", name=spec.name)
        return ModuleType(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        module.__path__ = [os.devnull]
        module.__class__ = Lacking
