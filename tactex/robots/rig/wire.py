"""The messages of `dairlib.lcm` as NumPy records, and the bus that carries them."""

import re
import struct
from collections.abc import Callable
from select import select

import numpy as np

from tactex.errors import InputError
from tactex.robots.rig.channels import (
    POSES,
    REFERENCE,
    TARGETS,
    TOUCHES,
    ChannelOverrides,
    resolve_channel_names,
)
from tactex.robots.system_libraries import explain_missing_library

with explain_missing_library():
    import lcm

FINGERS = 3
FINGERPRINTS = {
    POSES: bytes.fromhex("fbac47c5100769c5"),
    TARGETS: bytes.fromhex("da2bcefa7da0735c"),
    TOUCHES: bytes.fromhex("ea1f1e405bb20a2b"),
    REFERENCE: bytes.fromhex("2d41f07a9260f694"),
}
_UTIME, _MOTION = ("utime", ">i8"), [("position", ">f8", (3, 3)), ("velocity", ">f8", (3, 3))]
RECORDS = {
    POSES: np.dtype([_UTIME, *_MOTION, ("wxyz", ">f8", (3, 4))]),
    TARGETS: np.dtype([_UTIME, ("absolute", "?"), *_MOTION]),
    TOUCHES: np.dtype([_UTIME, ("contact", "?"), ("frame", ">f8", (4, 4)), ("load", ">f8", 3)]),
    REFERENCE: np.dtype([_UTIME, ("wxyz_xyz", ">f8", 7)]),
}
_POSE_NAMES = ("qw", "qx", "qy", "qz", "x", "y", "z")
_QUEUE = 2000  # messages kept while nobody listens; LCM's own 30 last only 30 ms


def encode(channel: str, *rows: tuple) -> bytes:
    """A message from the fields of `RECORDS[channel]`; for touches, a row for each sensor."""
    body = np.array(list(rows), RECORDS[channel]).tobytes()
    if channel == TOUCHES:
        body = bytes([len(rows)]) + body
    if channel == REFERENCE:
        name, *names = (
            struct.pack(f">i{len(text) + 1}s", len(text) + 1, text.encode())
            for text in ("object", *_POSE_NAMES)
        )
        body = b"".join([body[:8], name, struct.pack(">ii", len(names), 0), *names, body[8:]])
    return FINGERPRINTS[channel] + body


def decode(channel: str, data: bytes) -> np.ndarray:
    """The rows that `encode` was given."""
    fingerprint, body = data[:8], data[8:]
    if fingerprint != FINGERPRINTS[channel]:
        raise InputError(
            f"{channel} carries another type of message: its fingerprint is {fingerprint.hex()}, "
            f"not {FINGERPRINTS[channel].hex()}"
        )
    try:
        count = 1
        if channel == TOUCHES:
            count, body = body[0], body[1:]
        if channel == REFERENCE:
            at = _past_text(body, 8) + 8
            (positions,) = struct.unpack_from(">i", body, at - 8)
            for _ in range(positions):
                at = _past_text(body, at)
            body = body[:8] + body[at : at + 8 * positions]
        return np.frombuffer(body, RECORDS[channel], count)
    except IndexError, ValueError, struct.error:
        raise InputError(f"{channel} carries a message that is cut short") from None


def _past_text(body: bytes, at: int) -> int:
    return at + 4 + struct.unpack_from(">I", body, at)[0]


class Bus:
    """One LCM connection. There is no default URL, since LCM's own reaches the whole network.

    Methods take default channel names, which `names` maps to those on the network.
    """

    def __init__(
        self, url: str, simulated: bool = False, channels: ChannelOverrides = None
    ) -> None:
        self.names = resolve_channel_names(simulated, channels)
        if not isinstance(url, str) or "://" not in url:
            raise InputError(f"url must be an LCM URL, such as udpm://GROUP:PORT, not {url!r}")
        try:
            self._lcm = lcm.LCM(url)
        except RuntimeError:
            raise InputError(f"{url}: LCM cannot open this URL. Is there a route to it?") from None
        self.instead_of_waiting: Callable[[], None] | None = None  # steps a server in this process

    def listen(self, *channels: str) -> list[tuple[str, bytes]]:
        """A list, to which `deliver` appends each message's channel and content."""
        inbox: list[tuple[str, bytes]] = []
        default_names = {name: default for default, name in self.names.items()}

        def append_message(name: str, data: bytes) -> None:
            inbox.append((default_names[name], data))

        for channel in channels:
            pattern = re.escape(self.names[channel])  # LCM subscribes by regular expression
            self._lcm.subscribe(pattern, append_message).set_queue_capacity(_QUEUE)
        return inbox

    def send(self, channel: str, data: bytes) -> None:
        self._lcm.publish(self.names[channel], data)

    def deliver(self, wait: float = 0.0) -> None:
        """Hand over all that has arrived, waiting up to `wait` seconds for the first message."""
        if wait and self.instead_of_waiting:
            self.instead_of_waiting()
        # Python's own wait, because LCM's turns Ctrl-C into an I/O error.
        for _ in range(4 * _QUEUE):
            if not select([self._lcm.fileno()], [], [], wait)[0]:
                break
            self._lcm.handle()
            wait = 0.0
