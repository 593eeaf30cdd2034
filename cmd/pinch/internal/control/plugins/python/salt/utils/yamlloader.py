"""Salt's rules for YAML as a loader of PyYAML's, for trees that subclass it. This is the one module that needs PyYAML."""

import yaml  # type: ignore[import-untyped]
from yaml.constructor import ConstructorError  # type: ignore[import-untyped]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

_Base: "Any" = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"


class SaltYamlSafeLoader(_Base):  # type: ignore[misc]
    """Refuses a key that occurs twice, reads 0644 as the decimal 644, and leaves dates as text."""

    def __init__(self, stream: "Any", dictclass: "type[dict[Any, Any]]" = dict) -> None:
        super().__init__(stream)
        self.dictclass = dictclass

    def construct_mapping(self, node: "Any", deep: bool = False) -> "dict[Any, Any]":
        if not isinstance(node, yaml.MappingNode):
            raise ConstructorError(None, None, f"expected a mapping, but found a {node.id}", node.start_mark)
        self._merge(node)
        mapping = self.dictclass()
        for key_node, value_node in node.value:
            key = self.construct_object(key_node, deep)
            try:
                is_repeated = key in mapping
            except TypeError:
                raise ConstructorError(None, None, f"found unacceptable key: a {key_node.id}", key_node.start_mark) from None
            if is_repeated:
                raise ConstructorError(None, None, f"found conflicting ID '{key}'", key_node.start_mark)
            mapping[key] = self.construct_object(value_node, deep)
        return mapping

    def _merge(self, node: "yaml.MappingNode") -> None:
        """Replaces each << with the pairs that it names, but for those that the mapping overrides."""
        own = [(key, item) for key, item in node.value if key.tag != _TAG + "merge"]
        named = [item for key, item in node.value if key.tag == _TAG + "merge"]
        overridden = [key.value for key, _ in own]
        merged = []
        for item in named:
            for source in reversed(item.value) if isinstance(item, yaml.SequenceNode) else [item]:
                if not isinstance(source, yaml.MappingNode):
                    raise ConstructorError(None, None, f"only a mapping can be merged, not a {source.id}", source.start_mark)
                self._merge(source)
                merged += [pair for pair in source.value if pair[0].value not in overridden]
        node.value = merged + own


def _construct_dict(loader: SaltYamlSafeLoader, node: "yaml.Node") -> "Iterator[dict[Any, Any]]":
    # PyYAML takes the empty dict first, so that an alias within it has something to name.
    mapping = loader.dictclass()
    yield mapping
    mapping.update(loader.construct_mapping(node))


def _construct_ordered(loader: SaltYamlSafeLoader, node: "yaml.Node") -> "Any":
    # With a dictclass, Salt takes a mapping for !!omap instead of YAML's list of pairs.
    return loader.construct_yaml_omap(node) if loader.dictclass is dict else _construct_dict(loader, node)


def _construct_int(loader: SaltYamlSafeLoader, node: "yaml.ScalarNode") -> int:
    digits = node.value.replace("_", "")
    return int(digits) if digits.isdigit() else loader.construct_yaml_int(node)


def _construct_text(loader: SaltYamlSafeLoader, node: "yaml.ScalarNode") -> str:
    return str(loader.construct_scalar(node))


SaltYamlSafeLoader.add_constructor(_TAG + "map", _construct_dict)
SaltYamlSafeLoader.add_constructor(_TAG + "omap", _construct_ordered)
SaltYamlSafeLoader.add_constructor(_TAG + "int", _construct_int)
SaltYamlSafeLoader.add_constructor(_TAG + "timestamp", _construct_text)
SaltYamlSafeLoader.add_constructor(_TAG + "python/unicode", _construct_text)
SaltYamlSafeLoader.add_constructor(_TAG + "value", _construct_text)  # A lone =.


def load(stream: "Any", Loader: "Any" = SaltYamlSafeLoader) -> "Any":
    return yaml.load(stream, Loader)


def safe_load(stream: "Any", Loader: "Any" = SaltYamlSafeLoader) -> "Any":
    return load(stream, Loader)
