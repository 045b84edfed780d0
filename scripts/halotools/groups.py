"""Sorts things into lists by key. Keys and values keep the order in which they came."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    return grouped((key(item), item) for item in items)


def differing(tables: Iterable[Mapping[str, Hashable]]) -> list[str]:
    """The keys with more than one value. A table that lacks a key has no say in it."""
    values = grouped(item for table in tables for item in table.items())
    return [key for key, own in values.items() if len(set(own)) > 1]
