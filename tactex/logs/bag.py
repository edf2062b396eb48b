"""Read the pose and wrench topics of a ROS 1 or ROS 2 bag."""

import re
from array import array
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tactex.errors import InputError
from tactex.files import FilePath, read_text
from tactex.logs.rows import FORCE, POSITION, QUATERNION, check_row_count
from tactex.scene import Recording
from tactex.spreadsheet import Source

_SUFFIXES, _METADATA = (".bag", ".db3", ".mcap"), "metadata.yaml"
_MAX_CLOCK_OFFSET = 0.1  # seconds between two topics' latencies, beyond which their clocks differ


def is_bag(path: FilePath) -> bool:
    return Path(path).is_dir() or Path(path).suffix in _SUFFIXES or Path(path).name == _METADATA


def read_bag(path: FilePath, recording: Recording, source: Source) -> pd.DataFrame:
    """Return one row for each pose or wrench message, in order of time."""
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError:
        raise InputError(f"{path}: reading a bag needs `pip install 'tactex[ros]'`") from None
    root = Path(path).parent if Path(path).name == _METADATA else Path(path)
    files, contents = [root], sorted(filter(Path.is_file, [root, *root.glob("*")]))
    if root.is_dir() and not (root / _METADATA).exists():
        files = [file for file in contents if file.suffix in _SUFFIXES]
    if not files or not files[0].exists():
        raise InputError(f"{path}: cannot be read: no .bag, .db3 or .mcap file is there")
    try:
        with AnyReader(files, default_typestore=get_typestore(Stores.LATEST)) as reader:
            topics = [
                _select_topic(reader.topics, "PoseStamped", "pose_topic", recording, source),
                _select_topic(reader.topics, "WrenchStamped", "wrench_topic", recording, source),
            ]
            check_row_count(sum(reader.topics[topic].msgcount for topic in topics), source)
            streams, frames = zip(*(_read_topic(reader, topic) for topic in topics), strict=True)
    except InputError:
        raise
    except Exception as error:  # rosbags passes on the errors of every format that it decodes
        found = [f"{file.name} ({file.stat().st_size:,} bytes)" for file in contents]
        if root / _METADATA in contents:
            topics = re.findall(r"\bname: (\S+)", read_text(root / _METADATA, megabytes=10))
            found += [f"topic {topic}" for topic in topics]
        raise InputError(
            f"{path}: the bag is truncated or damaged ({str(error)[:200]!r}). Found: "
            f"{', '.join(found[:20])}. Try `rosbag reindex`, `ros2 bag reindex` or `mcap recover`."
        ) from None
    for topic, names in zip(topics, frames, strict=True):
        if len(names) > 1:
            raise InputError(f"{path}: {topic} has several frame_id values: {sorted(names)[:10]}")
    rows = pd.concat(_synchronise_clocks(streams)).sort_values("time", kind="stable")
    rows.attrs["force_frame"] = "base" if frames[0] == frames[1] else "tool"
    return rows


def _select_topic(
    topics: dict[str, Any], message_type: str, key: str, recording: Recording, source: Source
) -> str:
    requested = getattr(recording, key)
    candidates = [
        name
        for name, topic in topics.items()
        if topic.msgtype == f"geometry_msgs/msg/{message_type}" and topic.msgcount
        if requested is None or requested.lstrip("/") == name.lstrip("/")
    ]
    if len(candidates) == 1:
        return candidates[0]
    cause = f"there is no {message_type} message" + (f" on {requested}" if requested else "")
    if candidates:
        cause = f"{' and '.join(candidates)} hold {message_type}; set recording.{key} in the scene"
    found = [
        f"{name} ({info.msgtype}, {info.msgcount:,} messages)" for name, info in topics.items()
    ]
    raise InputError(f"{source.name}: {cause}. The topics are: {', '.join(found) or 'none'}")


def _read_topic(reader: Any, topic: str) -> tuple[pd.DataFrame, set[str]]:
    """Return the topic's values, with their stamps and times of receipt, and its frame ids."""
    info, values, frames = reader.topics[topic], array("d"), set()
    is_pose = info.msgtype.endswith("PoseStamped")
    for _, nanoseconds, payload in reader.messages(info.connections):
        message = reader.deserialize(payload, info.msgtype)
        stamp, vector = (
            message.header.stamp,
            message.pose.position if is_pose else message.wrench.force,
        )
        values.extend(
            (nanoseconds / 1e9, stamp.sec + stamp.nanosec / 1e9, vector.x, vector.y, vector.z)
        )
        if is_pose:
            quaternion = message.pose.orientation
            values.extend((quaternion.x, quaternion.y, quaternion.z, quaternion.w))
        frames.add(message.header.frame_id.lstrip("/"))
    names = ["received", "time", *(POSITION + QUATERNION if is_pose else FORCE)]
    table = pd.DataFrame(np.reshape(values, (-1, len(names))), columns=names)
    if len(table) < info.msgcount:
        raise ValueError(f"{topic} has {len(table):,} of its {info.msgcount:,} messages")
    return table.set_axis([f"{number} of {topic}" for number in range(1, len(table) + 1)]), frames


def _synchronise_clocks(streams: tuple[pd.DataFrame, ...]) -> list[pd.DataFrame]:
    """Use the headers' stamps, unless they are unset or come from different clocks."""
    for stream in streams:
        if stream.time.nunique() < len(stream) / 2:
            stream["time"] = stream.received
    latencies = [(stream.pop("received") - stream.time).median() for stream in streams]
    offset = latencies[1] - latencies[0]
    poses, wrenches = streams
    return [poses, wrenches.assign(time=wrenches.time + offset * (abs(offset) > _MAX_CLOCK_OFFSET))]
