"""The settings of the host."""

import copy
import os

from pinch_runtime import api

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def minion_config(
    path: "str | None",
    env_var: "str | None" = "SALT_MINION_CONFIG",
    defaults: "dict[str, Any] | None" = None,
    cache_minion_id: bool = False,
    ignore_config_errors: bool = True,
    minion_id: "str | None" = None,
    role: str = "minion",
) -> "dict[str, Any]":
    """Returns a copy of the job's settings. No file is read, since a target has none."""
    is_own = not path or os.path.basename(path) == "minion" or path == api.opts.get("conf_file")
    if not is_own:
        api.unsupported("salt.config.minion_config(path=...) for a file other than the minion's")
    if defaults is not None:
        api.unsupported("salt.config.minion_config(defaults=...)")
    opts: "dict[str, Any]" = copy.deepcopy(api.opts)
    if minion_id:
        opts["id"] = minion_id
    return opts
