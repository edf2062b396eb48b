import sys

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from tactex import InputError, logs, read_log

POSE, WRENCH = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/WrenchStamped"
EPOCH = 1.79e9


@pytest.fixture(scope="module")
def probing(simulate_probing):
    return simulate_probing(touch_count=3, rate=60)


def write_bag(path, probing, storage="mcap", frame="tool", topics=None, stamp_wrench=lambda t: t):
    """Poses come at half the wrenches' rate, and are received 50 ms later."""
    store = get_typestore(Stores.ROS1_NOETIC if storage == "bag" else Stores.LATEST)
    types = {
        name.split("/")[-1]: kind
        for name, kind in store.types.items()
        if name.startswith(("geometry", "builtin", "std_msgs/msg/Header"))
    }
    if storage == "bag":
        writer, serialize, sequence = rosbag1.Writer(path), store.serialize_ros1, {"seq": 0}
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        serialize, sequence = store.serialize_cdr, {}

    def make_header(time, frame_id):
        stamp = types["Time"](*divmod(round(time * 1e9), 10**9))
        return types["Header"](stamp=stamp, frame_id=frame_id, **sequence)

    values = np.c_[EPOCH + probing.time, probing.flange, probing.rotation.as_quat()]
    values, messages = np.c_[values, probing.measure_force(frame)], {POSE: [], WRENCH: []}
    for time, *row in values.tolist():
        pose = types["Pose"](types["Point"](*row[:3]), types["Quaternion"](*row[3:7]))
        wrench = types["Wrench"](types["Vector3"](*row[7:]), types["Vector3"](0, 0, 0))
        messages[POSE].append((time + 0.05, store.types[POSE](make_header(time, "/base"), pose)))
        header = make_header(stamp_wrench(time), frame)
        messages[WRENCH].append((time + 0.001, store.types[WRENCH](header, wrench)))
    with writer:
        for topic, kind in (topics or {"/pose": POSE, "/wrench": WRENCH}).items():
            connection = writer.add_connection(topic, kind, typestore=store)
            for time, message in messages[kind][:: 2 if kind == POSE else 1]:
                writer.write(connection, round(time * 1e9), serialize(message, kind))
    return path


@pytest.mark.parametrize(
    ("storage", "frame"), [("bag", "tool"), ("sqlite3", "base"), ("mcap", "tool")]
)
def test_bag_is_read_as_file_or_directory(probing, tmp_path, storage, frame):
    bag = write_bag(tmp_path / ("run.bag" if storage == "bag" else "run"), probing, storage, frame)
    others = [tmp_path] if storage == "bag" else [*bag.glob("run.*"), bag / "metadata.yaml"]
    for path in (bag, *others):
        log = read_log(path, probing.make_scene())
        probing.assert_recovered(log)
        assert len(log.notes) == 1  # the frame is the one that the frame ids imply


@pytest.mark.parametrize("stamp_wrench", [lambda time: 0, lambda time: time - EPOCH + 17])
def test_unset_or_foreign_stamps_are_replaced(probing, tmp_path, stamp_wrench):
    bag = write_bag(tmp_path / "run", probing, stamp_wrench=stamp_wrench)
    probing.assert_recovered(read_log(bag, probing.make_scene()), tolerance=1e-3)


def test_two_candidate_topics_are_listed_until_one_is_named(probing, tmp_path):
    topics = {"/pose": POSE, "/raw": WRENCH, "/wrench": WRENCH}
    bag = write_bag(tmp_path / "run", probing, topics=topics)
    with pytest.raises(InputError, match="run: /raw and /wrench hold.*recording.wrench_topic"):
        read_log(bag, probing.make_scene())
    with pytest.raises(InputError, match="no WrenchStamped message on /ft.*/raw"):
        read_log(bag, probing.make_scene(wrench_topic="/ft"))
    probing.assert_recovered(read_log(bag, probing.make_scene(wrench_topic="wrench")))


def test_missing_topic_lists_the_others(probing, tmp_path):
    bag = write_bag(tmp_path / "run", probing, topics={"/pose": POSE})
    with pytest.raises(
        InputError, match=rf"no WrenchStamped message.*/pose \({POSE}, 327 messages"
    ):
        read_log(bag)


@pytest.mark.parametrize("storage", ["bag", "sqlite3", "mcap"])
def test_truncated_bag_lists_its_files(probing, tmp_path, storage):
    bag = write_bag(tmp_path / ("run.bag" if storage == "bag" else "run"), probing, storage)
    (file,) = [bag] if storage == "bag" else bag.glob("run.*")
    file.write_bytes(file.read_bytes()[:50_000])
    with pytest.raises(InputError, match=rf"truncated.*{file.name} \(50,000 bytes\)") as caught:
        read_log(bag)
    assert ("topic /pose, topic /wrench" in str(caught.value)) == bag.is_dir()


def test_bag_beyond_the_limit_is_rejected(probing, tmp_path, monkeypatch):
    monkeypatch.setattr(logs.rows, "MAX_ROWS", 900)
    with pytest.raises(InputError, match="981 rows or messages; the limit is 900"):
        read_log(write_bag(tmp_path / "run", probing))


def test_missing_extra_or_file_is_named(tmp_path, monkeypatch):
    for path in (tmp_path, tmp_path / "absent.bag"):
        with pytest.raises(InputError, match="no .bag, .db3 or .mcap file"):
            read_log(path)
    monkeypatch.setitem(sys.modules, "rosbags.highlevel", None)
    with pytest.raises(InputError, match=r"tactex\[ros\]"):
        read_log(tmp_path)
