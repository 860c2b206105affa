"""Read the YAML config file, remembering the line of each key for error messages."""

from __future__ import annotations

import yaml

from moto_kwok.errors import SettingsError
from moto_kwok.settings import values

_NULLS = ("", "~", "null", "none")
_MAX_VALUES = 100_000  # aliases can multiply a small file


class PlacedMapping(dict[str, object]):
    """A YAML mapping that knows the file and line of itself and of each key."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.place = place
        self.places: dict[str, str] = {}


def read_config_file(path: str) -> PlacedMapping:
    """The file's settings. Scalars stay text, since YAML would read version 1.30 as 1.3."""
    source = values.read_text_file(path).replace("\t", "  ").replace("\xa0", " ")
    try:
        root = yaml.compose(source, Loader=yaml.BaseLoader)
        content = None if root is None else _Builder(path).build(root)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        hint = " (put quotes around a value that starts with *)" if "alias" in str(error) else ""
        raise SettingsError(f"{place}: not valid YAML: {problem}{hint}") from None
    except RecursionError:
        raise SettingsError(f"{path}: nested too deeply") from None
    if content is None:
        return PlacedMapping(path)
    if not isinstance(content, PlacedMapping):
        raise SettingsError(f"{path}: expected `setting: value` lines")
    return content


class _Builder:
    def __init__(self, path: str) -> None:
        self._path = path
        self._built = 0

    def build(self, node: yaml.Node) -> object:
        self._built += 1
        if self._built > _MAX_VALUES:
            raise SettingsError(f"{self._path}: more than {_MAX_VALUES} values")
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value.lower() in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item) for item in node.value]
        mapping = PlacedMapping(self._place(node))
        for key_node, value_node in node.value:
            key, value = str(self.build(key_node)), self.build(value_node)
            if key == "<<" and isinstance(value, PlacedMapping):
                mapping.update({name: item for name, item in value.items() if name not in mapping})
                continue
            if key in mapping.places:
                raise SettingsError(f"{self._place(key_node)}: {key!r} is given twice")
            mapping[key] = value
            mapping.places[key] = self._place(key_node)
        return mapping

    def _place(self, node: yaml.Node) -> str:
        return f"{self._path}, line {node.start_mark.line + 1}"
