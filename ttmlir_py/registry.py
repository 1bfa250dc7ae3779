"""Tables that fill themselves from the modules of a package, so that no list of ops is kept."""

import importlib.util
from collections.abc import Callable
from functools import cached_property
from typing import Generic, TypeVar

Key = TypeVar("Key")
Entry = TypeVar("Entry")
Decorated = TypeVar("Decorated")


class Registry(Generic[Key, Entry]):
    """Entries declared anywhere in `package`, which is imported at the first look-up."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._entries: dict[Key, Entry] = {}
        self._tried: set[str] = set()

    def add(self, key: Key, entry: Entry) -> None:
        assert key not in self._entries, f"{key} is declared twice in {self._package}"
        self._entries[key] = entry

    def register(self, *keys: Key) -> Callable[[Decorated], Decorated]:
        """Decorator that files a function under each of `keys`."""

        def decorate(entry: Decorated) -> Decorated:
            for key in keys:
                self.add(key, entry)  # pyright: ignore[reportArgumentType]
            return entry

        return decorate

    def find(self, key: Key, likely_module: str) -> Entry | None:
        """Imports the rest of the package only if `likely_module` does not declare the key."""
        return self.find_in(key, likely_module) or self.entries.get(key)

    def find_in(self, key: Key, module: str) -> Entry | None:
        """Looks in `module`, if there is one, and in those that are already imported."""
        if key not in self._entries and module not in self._tried:
            self._tried.add(module)
            if importlib.util.find_spec(name := f"{self._package}.{module}") is not None:
                importlib.import_module(name)
        return self._entries.get(key)

    @cached_property
    def entries(self) -> dict[Key, Entry]:
        import pkgutil

        package = importlib.import_module(self._package)
        for module in pkgutil.iter_modules(package.__path__):
            importlib.import_module(f"{self._package}.{module.name}")
        return self._entries
