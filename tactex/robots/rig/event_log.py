"""The events of an LCM log file. `lcm.EventLog` stops silently at the first damaged one."""

import struct
from collections.abc import Iterator

_SYNC = bytes.fromhex("eda1da01")
_HEADER = struct.Struct(">4sqqII")  # sync word, event number, timestamp, channel and data lengths
_MAX_CHANNEL_LENGTH = 1000  # LCM's own limit in a log


def parse_events(content: bytes) -> Iterator[tuple[int, str | None, bytes]]:
    """Yield each event's byte offset, channel and data; the channel is None for a damaged span.

    An event is intact if the next one starts where it ends. A truncated last event is left out.
    """
    offset = 0
    while offset + _HEADER.size <= len(content):
        sync, number, _, channel_length, data_length = _HEADER.unpack_from(content, offset)
        start = offset + _HEADER.size + channel_length
        end = start + data_length
        has_header = sync == _SYNC and 0 < channel_length <= _MAX_CHANNEL_LENGTH
        next_sync = content.find(_SYNC, offset + 1)
        if has_header and end > len(content) and next_sync < 0:
            return
        # The sync word may occur inside the data, but a damaged length may also span events.
        expected = _SYNC + ((number + 1) % 2**64).to_bytes(8) if 0 < next_sync < end else _SYNC
        is_followed = expected.startswith(content[end : end + len(expected)])
        if has_header and end <= len(content) and is_followed:
            channel = content[offset + _HEADER.size : start].decode(errors="replace")
            yield offset, channel, content[start:end]
            offset = end
        else:
            yield offset, None, b""
            offset = next_sync if next_sync > 0 else len(content)
