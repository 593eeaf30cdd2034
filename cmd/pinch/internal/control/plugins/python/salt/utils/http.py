"""Web requests, made by pinch's http.query."""

from pinch_runtime import api

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def query(url: str, method: str = "GET", params: "Any" = None, data: "Any" = None, **kwargs: "Any") -> "Any":
    """Returns a dict with the "body". If the request fails, it has an "error"."""
    kwargs.update(method=method, params=params, data=data)
    # Callers pass __opts__, which http.query has already.
    given = {name: item for name, item in kwargs.items() if item is not None and name != "opts"}
    for name, item in given.items():
        if callable(item):
            api.unsupported(f"salt.utils.http.query({name}=...)")
    return api.call("http.query", url, **given)
