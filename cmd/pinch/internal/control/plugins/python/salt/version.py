"""The release of Salt that pinch follows, and how releases compare."""

import functools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RELEASES: "dict[str, tuple[int, ...]]" = {
    "Hydrogen": (2014, 1),
    "Helium": (2014, 7),
    "Lithium": (2015, 5),
    "Beryllium": (2015, 8),
    "Boron": (2016, 3),
    "Carbon": (2016, 11),
    "Nitrogen": (2017, 7),
    "Oxygen": (2018, 3),
    "Fluorine": (2019, 2),
    "Neon": (3000,),
    "Sodium": (3001,),
    "Magnesium": (3002,),
    "Aluminium": (3003,),
    "Silicon": (3004,),
    "Phosphorus": (3005,),
    "Sulfur": (3006,),
    "Chlorine": (3007,),
    "Argon": (3008,),
    "Potassium": (3009,),
    "Calcium": (3010,),
    "Scandium": (3011,),
    "Titanium": (3012,),
}
_FIRST_UNDATED = 3000  # Earlier releases are numbered by year and month.
_FIRST_WITH_ZERO = 3006  # It came out as 3006.0, and the one before as 3005.


@functools.total_ordering
class SaltStackVersion:
    """A release. It compares with another, with a text such as "3006.4", and with a tuple of numbers."""

    def __init__(
        self,
        major: "int | str",
        minor: "int | str | None" = None,
        bugfix: "int | str | None" = None,
        mbugfix: "int | str | None" = 0,
        pre_type: "str | None" = None,
        pre_num: "int | str | None" = None,
    ) -> None:
        self.major = int(major)
        self.minor: "int | None" = int(minor or 0)
        self.bugfix: "int | None" = int(bugfix or 0)
        self.mbugfix = int(mbugfix or 0)
        self.pre_type = pre_type or ""
        self.pre_num = int(pre_num or 0)
        if self.major >= _FIRST_UNDATED:
            self.bugfix = None
        if _FIRST_UNDATED <= self.major < _FIRST_WITH_ZERO and not self.minor:
            self.minor = None

    @classmethod
    def parse(cls, version_string: str) -> "SaltStackVersion":
        import re

        if version_string.capitalize() in _RELEASES:
            return cls.from_name(version_string)
        match = re.match(r"v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:\.(\d+))?(?:(a|b|rc)(\d+))?", version_string)
        if not match:
            raise ValueError(f"{version_string!r} is not a version of Salt")
        return cls(*match.groups())

    @classmethod
    def from_name(cls, name: str) -> "SaltStackVersion":
        numbers: "Any" = _RELEASES.get(name.capitalize())
        if numbers is None:
            raise ValueError(f"no release of Salt is named {name!r}")
        return cls(*numbers)

    @property
    def name(self) -> "str | None":
        return next((name for name, numbers in _RELEASES.items() if self.info[: len(numbers)] == numbers), None)

    @property
    def info(self) -> "tuple[int, ...]":
        return self._numbers() if self.bugfix is None else (*self._numbers(), self.mbugfix)

    @property
    def string(self) -> str:
        text = ".".join(map(str, self.info if self.mbugfix else self._numbers()))
        return f"{text}{self.pre_type}{self.pre_num}" if self.pre_type else text

    def _numbers(self) -> "tuple[int, ...]":
        return tuple(number for number in (self.major, self.minor, self.bugfix) if number is not None)

    def _key(self) -> "tuple[object, ...]":
        is_final = not self.pre_type
        return self.major, self.minor or 0, self.bugfix or 0, self.mbugfix, is_final, self.pre_type, self.pre_num

    def __eq__(self, other: object) -> bool:
        return self._key() == _release(other)._key()

    def __lt__(self, other: object) -> bool:
        return self._key() < _release(other)._key()

    def __str__(self) -> str:
        return self.string

    def __repr__(self) -> str:
        fields = {"name": self.name, "major": self.major, "minor": self.minor, "bugfix": self.bugfix}
        return "<SaltStackVersion " + " ".join(f"{key}={item!r}" for key, item in fields.items() if item is not None) + ">"


def _release(value: object) -> SaltStackVersion:
    if isinstance(value, SaltStackVersion):
        return value
    if isinstance(value, str):
        return SaltStackVersion.parse(value)
    if isinstance(value, (list, tuple)):
        return SaltStackVersion(*value)
    raise ValueError(f"a version of Salt cannot be compared with {type(value).__name__}")


__saltstack_version__ = SaltStackVersion(3007, 1)
__version_info__ = __saltstack_version__.info
__version__ = __saltstack_version__.string
