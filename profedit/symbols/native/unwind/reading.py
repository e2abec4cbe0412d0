"""Take DWARF's numbers out of bytes that may end too soon."""

from __future__ import annotations

_SIZES = {0: 8, 2: 2, 3: 4, 4: 8, 10: 2, 11: 4, 12: 8}
_SIGNED, _LEB, _PLACE_RELATIVE = 8, 1, 0x10


class UnusableTable(Exception):
    """It is damaged, or says something that we cannot follow."""


class Reader:
    def __init__(self, data: bytes, at: int = 0, end: int | None = None) -> None:
        self.data, self.at = data, at
        self.end = len(data) if end is None else end
        if not 0 <= at <= self.end <= len(data):
            raise UnusableTable

    def take(self, size: int) -> bytes:
        if self.at + size > self.end:
            raise UnusableTable
        self.at += size
        return self.data[self.at - size : self.at]

    def byte(self) -> int:
        if self.at >= self.end:
            raise UnusableTable
        self.at += 1
        return self.data[self.at - 1]

    def number(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def leb(self, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 70, 7):
            value |= ((byte := self.byte()) & 0x7F) << shift
            if byte < 0x80:
                return value - (0x80 << shift) if signed and byte & 0x40 else value
        raise UnusableTable

    def block(self) -> bytes:
        return self.take(self.leb())

    def pointer(self, encoding: int, section_address: int = 0) -> int:
        """In one of .eh_frame's encodings."""
        origin = section_address + self.at if encoding & 0x70 == _PLACE_RELATIVE else 0
        if encoding & 7 == _LEB:
            return origin + self.leb(bool(encoding & _SIGNED))
        if encoding & 15 not in _SIZES:
            raise UnusableTable
        return origin + self.number(_SIZES[encoding & 15], bool(encoding & _SIGNED))
