"""Protocol buffers by field number, so that the tests do not lean on the agent's .proto files."""

import collections


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def encode(*fields):
    """Each field is (number, value), and a value is an integer, text or an encoded message."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(data)) + data
    return encoded


class Message:
    def __init__(self, data):
        self._fields = collections.defaultdict(list)
        self._data, self._at = data, 0
        while self._at < len(data):
            tag, value = self._varint(), self._varint()
            assert tag & 7 in (0, 2)
            if tag & 7 == 2:
                value, self._at = data[self._at : self._at + value], self._at + value
            self._fields[tag >> 3].append(value)

    def _varint(self):
        byte = self._data[self._at]
        self._at += 1
        return byte if byte < 128 else byte & 127 | self._varint() << 7

    def number(self, field):
        return next(iter(self._fields[field]), 0)

    def texts(self, field):
        return [value.decode() for value in self._fields[field]]

    def text(self, field):
        return next(iter(self.texts(field)), "")

    def messages(self, field):
        return [Message(value) for value in self._fields[field]]
