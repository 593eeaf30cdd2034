"""Decorators that offer a function to templates. Of two with one name, the first counts."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, ClassVar

    Function = Callable[..., Any]


class _Offer:
    _table: "ClassVar[dict[str, Function]]"

    def __init__(self, name: "str | None" = None) -> None:
        self.name = name

    def __call__(self, function: "Function") -> "Function":
        self._table.setdefault(self.name or function.__name__, function)
        return function


class JinjaFilter(_Offer):
    salt_jinja_filters: "ClassVar[dict[str, Function]]" = {}  # noqa: RUF012
    _table = salt_jinja_filters


class JinjaTest(_Offer):
    salt_jinja_tests: "ClassVar[dict[str, Function]]" = {}  # noqa: RUF012
    _table = salt_jinja_tests


class JinjaGlobal(_Offer):
    salt_jinja_globals: "ClassVar[dict[str, Function]]" = {}  # noqa: RUF012
    _table = salt_jinja_globals


jinja_filter = JinjaFilter
jinja_test = JinjaTest
jinja_global = JinjaGlobal
