"""Compares version numbers."""

import functools
import operator
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_OPERATORS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne, ">=": operator.ge, ">": operator.gt}

# PEP 440, with the other spellings that it allows.
_PYTHON_VERSION = r"""(?x) v? (?:(?P<epoch>\d+)!)? (?P<release>\d+(?:\.\d+)*)
    (?:[-_.]? (?P<stage>alpha|a|beta|b|preview|pre|c|rc) [-_.]? (?P<pre>\d*))?
    (?:(?:-(?=\d) | [-_.]? (?:post|rev|r) [-_.]?) (?P<post>\d*))?
    (?:[-_.]? dev [-_.]? (?P<dev>\d*))?
    (?:\+ (?P<local>[a-z\d]+(?:[-_.][a-z\d]+)*))?"""


@functools.total_ordering
class _Comparable:
    """Compares with one of its kind, or with the text of one."""

    _key: "tuple[Any, ...]"

    def _key_of(self, other: object) -> "tuple[Any, ...] | None":
        kind: "Any" = type(self)
        version: "Any" = kind(other) if isinstance(other, str) else other
        return version._key if isinstance(version, kind) else None

    def __eq__(self, other: object) -> bool:
        return self._key == self._key_of(other)

    def __lt__(self, other: object) -> bool:
        key = self._key_of(other)
        return NotImplemented if key is None else self._key < key

    def __hash__(self) -> int:
        return hash(self._key)


class LooseVersion(_Comparable):
    """Any text, compared by its runs of digits and of other characters. 1.0rc1 comes after 1.0."""

    def __init__(self, vstring: "str | None" = None) -> None:
        self.parse(vstring or "")

    def parse(self, vstring: str) -> None:
        self.vstring = vstring
        self.version = [int(run) if run.isdecimal() else run for run in re.findall(r"\d+|[a-z]+|[^\da-z.]+", vstring)]
        # Among texts, a number stands where the digits do in ASCII.
        self._key = tuple(("0", run) if isinstance(run, int) else (run, 0) for run in self.version)

    def __str__(self) -> str:
        return self.vstring

    def __repr__(self) -> str:
        return f"LooseVersion ('{self}')"


class Version(_Comparable):
    """The version of a Python package. 1.0rc1 comes before 1.0."""

    def __init__(self, version: str) -> None:
        match = re.fullmatch(_PYTHON_VERSION, version.strip().lower())
        if not match:
            raise ValueError(f"{version!r} is not a version by PEP 440")
        self.epoch = int(match["epoch"] or 0)
        self.release = tuple(map(int, match["release"].split(".")))
        self.major, self.minor, self.micro = (*self.release, 0, 0)[:3]
        self.pre = ({"a": "a", "b": "b"}.get(match["stage"][0], "rc"), int(match["pre"] or 0)) if match["stage"] else None
        self.post = None if match["post"] is None else int(match["post"] or 0)
        self.dev = None if match["dev"] is None else int(match["dev"] or 0)
        self.local = re.sub("[-_]", ".", match["local"]) if match["local"] else None
        self.is_prerelease = self.pre is not None or self.dev is not None
        self._key = self._order()

    def _order(self) -> "tuple[Any, ...]":
        release = list(self.release)
        while release and release[-1] == 0:
            release.pop()
        # 1.0.dev1 comes before every stage of 1.0, and 1.0 itself after them.
        is_only_dev = self.dev is not None and self.post is None
        stage = self.pre or ("" if is_only_dev else "z", 0)
        post = -1 if self.post is None else self.post
        dev = float("inf") if self.dev is None else self.dev
        local = tuple((int(part), "") if part.isdigit() else (-1, part) for part in (self.local or "").split("."))
        return self.epoch, tuple(release), stage, post, dev, local

    def __str__(self) -> str:
        parts = [
            f"{self.epoch}!" if self.epoch else "",
            ".".join(map(str, self.release)),
            "".join(map(str, self.pre or ())),
            "" if self.post is None else f".post{self.post}",
            "" if self.dev is None else f".dev{self.dev}",
            f"+{self.local}" if self.local else "",
        ]
        return "".join(parts)

    def __repr__(self) -> str:
        return f"<Version('{self}')>"


def version_cmp(pkg1: object, pkg2: object, ignore_epoch: bool = False) -> "int | None":
    """Gives -1, 0 or 1 by the rules of LooseVersion, or None if a version is empty."""
    first, second = (LooseVersion(str(version).split(":", 1)[-1] if ignore_epoch else str(version)) for version in (pkg1, pkg2))
    if not first.vstring or not second.vstring:
        return None
    return (first > second) - (first < second)


def compare(
    ver1: object = "", oper: str = "==", ver2: object = "", cmp_func: "Callable[..., int | None] | None" = None, ignore_epoch: bool = False
) -> bool:
    """Tells whether "ver1 oper ver2" holds. An unknown operator is logged, and never holds."""
    if oper not in _OPERATORS:
        import logging

        logging.getLogger(__name__).error("versions cannot be compared with '%s': use one of %s", oper, " ".join(_OPERATORS))
        return False
    order = (cmp_func or version_cmp)(ver1, ver2, ignore_epoch=ignore_epoch)
    return order is not None and bool(_OPERATORS[oper](order, 0))
