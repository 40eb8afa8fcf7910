"""A hash table from token to (ham, spam, weight), probed for a whole message at once.

Rows are dense and only appended; the index holds row numbers and is at most a sixth full, so a
look-up costs the same in a table of any size. Row 0 is all zeros and stands for every unknown
token. One thread may write while others read: a reader may miss a new row but never fails.
"""

import secrets

import numpy as np
from numpy.typing import NDArray

from bayesmilter.types import Ints

SLOTS_PER_KEY = 6

_KEY = 0
_ROW = slice(1, 4)


class TokenTable:
    def __init__(self, expected: int = 0) -> None:
        # Senders choose tokens; a secret multiplier keeps them from choosing slots.
        self._multiplier = np.array((secrets.randbits(64) | 1) - 2**63)
        self._used = 1
        self._arrays = self._allocate(expected)

    def __len__(self) -> int:
        return self._used - 1

    def rows(self, keys: Ints) -> Ints:
        """A (ham, spam, weight) row for each key."""
        index, entries = self._arrays
        return entries.take(self._find(index, entries, keys), 0)[:, _ROW]

    def put(self, keys: Ints, rows: Ints) -> None:
        """Sets the rows of distinct keys."""
        numbers = self._claim(keys)
        self._arrays[1][numbers, _ROW] = rows

    def add(self, keys: Ints, deltas: Ints) -> None:
        """Adds to the rows of distinct keys."""
        numbers = self._claim(keys)
        self._arrays[1][numbers, _ROW] += deltas

    def lacks(self, keys: Ints) -> NDArray[np.bool_]:
        """For each key, whether it has never been put or added to."""
        return np.logical_not(self._find(*self._arrays, keys))

    def entries(self) -> Ints:
        """A (key, ham, spam, weight) row for every key, those that are back at zero included."""
        return self._arrays[1][1 : self._used]

    def _allocate(self, size: int) -> tuple[NDArray[np.int32], Ints]:
        slots = 1 << max(10, (SLOTS_PER_KEY * size).bit_length())
        return np.zeros(slots, np.int32), np.zeros((slots // SLOTS_PER_KEY + 2, 4), np.int64)

    def _slots(self, index: NDArray[np.int32], keys: Ints) -> Ints:
        """Half are negative and count from the end, so a probe that moves on never runs off it."""
        slots: Ints = (keys * self._multiplier) >> (65 - len(index).bit_length())
        return slots

    def _find(self, index: NDArray[np.int32], entries: Ints, keys: Ints) -> NDArray[np.int32]:
        slots = self._slots(index, keys)
        numbers = index.take(slots)
        astray = np.logical_and(entries.take(numbers, 0)[:, _KEY] != keys, numbers).nonzero()[0]
        # So few keys are left that a plain loop beats further rounds of numpy.
        for place in astray.tolist():
            slot, key = slots.item(place) + 1, keys.item(place)
            while (number := index.item(slot)) and entries.item(number, _KEY) != key:
                slot += 1
            numbers[place] = number
        return numbers

    def _claim(self, keys: Ints) -> NDArray[np.int32]:
        numbers = self._find(*self._arrays, keys)
        new = (numbers == 0).nonzero()[0]
        if len(new):
            start, end = self._used, self._used + len(new)
            if end > len(self._arrays[1]):
                index, entries = self._allocate(end)
                entries[:start] = self._arrays[1][:start]
                self._link(index, entries, 1, start)
                self._arrays = index, entries
            self._arrays[1][start:end, _KEY] = keys[new]
            self._link(*self._arrays, start, end)
            numbers[new] = np.arange(start, end)
            self._used = end
        return numbers

    def _link(self, index: NDArray[np.int32], entries: Ints, start: int, end: int) -> None:
        numbers = np.arange(start, end, dtype=np.int32)
        slots = self._slots(index, entries[start:end, _KEY])
        while len(numbers):
            free = index[slots] == 0
            index[slots[free]] = numbers[free]
            lost = index[slots] != numbers
            numbers, slots = numbers[lost], slots[lost] + 1
