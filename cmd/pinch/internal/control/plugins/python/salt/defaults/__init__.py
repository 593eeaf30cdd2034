"""Default values of arguments."""


class _NotSet:
    def __repr__(self) -> str:
        return "<Constant.NOT_SET>"


DEFAULT_TARGET_DELIM = ":"

# Stands for an argument that was not given, where None is a value.
NOT_SET = _NotSet()
