"""The variables that a flow may read as `vars.NAME`."""

from collections.abc import Iterable, Mapping
from typing import Any

from urirepair_magic.document.references import PathError, Reference, child_of, follow


class Variables(dict[str, Any]):
    """The variables that were passed on purpose. A person's flow may also read the `namespace` around it."""

    def __init__(self, given: Mapping[str, Any] | None = None, namespace: Mapping[str, Any] | None = None) -> None:
        super().__init__(given or {})
        self.namespace = {} if namespace is None else namespace
        self._paths: list[tuple[str, ...]] | None = None

    def limited_to(self, paths: Iterable[str]) -> "Variables":
        """A view for a plan, which reaches only these dotted paths and what lies below them."""
        view = Variables(self, self.namespace)
        view._paths = [tuple(path.split(".")) for path in paths]
        return view

    @property
    def is_limited(self) -> bool:
        return self._paths is not None

    def names(self) -> list[str]:
        if self._paths is not None:
            return [".".join(path) for path in self._paths if self.reaches(path)]
        return [name for name in {**self, **self.namespace} if name in self or not name.startswith("_")]

    def reaches(self, path: tuple[str, ...]) -> bool:
        if not path or not (path[0] in self or path[0] in self.namespace):
            return False
        return self._paths is None or any(path[: len(allowed)] == allowed for allowed in self._paths)

    def root(self, reference: Reference) -> Any:
        """The variable that a reference starts from."""
        if not self.reaches(reference.path):
            raise PathError(".".join(reference.path[:1]), self.names())
        name = reference.path[0]
        return self[name] if name in self else self.namespace[name]

    def read(self, reference: Reference) -> Any:
        return follow(self.root(reference), reference.path[1:], child_of)
