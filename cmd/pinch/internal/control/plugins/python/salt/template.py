"""Runs a file through a pipeline of renderers, for a module that reads templates of its own."""

import io
import os

from pinch_runtime import templates
from salt.exceptions import SaltRenderError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Mapping
    from typing import Any

    Renderers = Mapping[str, Callable[..., Any]]


def compile_template(
    template: str,
    renderers: "Renderers",
    default: str,
    blacklist: "Collection[str] | None",
    whitelist: "Collection[str] | None",
    saltenv: "str | None" = "base",
    sls: str = "",
    input_data: str = "",
    context: "Mapping[str, Any] | None" = None,
    **kwargs: object,
) -> "Any":
    if template != ":string:":
        if not os.path.isfile(template):
            raise SaltRenderError(f"Template does not exist: {template}")  # Salt takes it for an empty one.
        with open(template, encoding="utf-8-sig", newline="") as file:
            input_data = file.read()
    if not input_data.strip():
        return {}
    first_line = input_data.partition("\n")[0]
    pipeline = first_line[2:] if first_line.startswith("#!") and not first_line.startswith("#!/") else default
    kwargs.update(renderers=renderers, tmplpath=template)
    if context:
        kwargs["context"] = context
    data: object = io.StringIO(input_data)
    for stage in pipeline.split("|"):
        name, _, argline = stage.strip().partition(" ")
        if name in (blacklist or ()) or name not in (whitelist or [name]) or name not in renderers:
            raise SaltRenderError(f"{template}: the renderer '{name}' is not available")
        if isinstance(data, io.IOBase):
            data = templates.readable(templates.read(data))
        data = renderers[name](data, saltenv, sls, **kwargs, **({"argline": argline} if argline else {}))
    return data
