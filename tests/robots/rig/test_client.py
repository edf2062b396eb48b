"""The client against a simulated rig in this process."""

from types import SimpleNamespace

import numpy as np
import pytest

from tactex import Approach, InputError, read_log
from tactex.experiments.rig import connect, simulate
from tactex.robots.rig import Rig, RigError, find_table, read_lcm_log
from tactex.robots.rig.wire import POSES, REFERENCE, TARGETS, TOUCHES, decode, encode
from tactex.scene import Table, Workspace
from tactex.shapes.measures import surface_distance


@pytest.fixture
def bench(scene, tmp_path):
    """Makes an armed rig. From the first contact on, `tamper` may change or drop each message."""

    def bench(tamper=None, truth=scene, **faults):
        bus, server = simulate(scene=truth, **faults)
        send, state = bus.send, SimpleNamespace(server=server, bus=bus, targets=[], touched=False)

        def tampered(channel, data):
            if channel == TARGETS:
                state.targets.append(decode(channel, data)["position"][0, :2])
            if data := tamper(channel, data) if tamper and state.touched else data:
                send(channel, data)
                state.touched |= channel == TOUCHES and decode(channel, data)["contact"].any()

        bus.send = tampered
        state.rig = Rig(bus, scene, tmp_path, timeout=0.2)
        state.rig.arm()
        state.targets.clear()
        return state

    return bench


def test_an_action_survives_lost_messages_and_leaves_the_object_alone(bench, pinch, tmp_path):
    at = bench(loss=0.1)
    with at.rig as rig:
        for bearing in (1.2, -1.2):  # a straight move between these starts would hit the object
            (action,) = rig.execute(pinch(bearing)).actions
    touch = action.position - rig.scene.fingers.radius * action.normal
    assert surface_distance(at.server.true_mesh(), touch[action.contact][-1:]) < 3e-4
    assert not action.contact[-1].any()

    recording = read_lcm_log(tmp_path / "rig.lcm")
    times, poses = recording.reference()
    between = (times > rig.log.actions[0].time[-1]) & (times < action.time[0])
    assert np.ptp(poses[between, 4:], axis=0).max() < 2e-5
    for log in (read_log(tmp_path / "touch.csv"), recording.touch_log()):
        assert [a.contact.sum() for a in log.actions] == [a.contact.sum() for a in rig.log.actions]
    with pytest.raises(InputError, match="not armed"):
        rig.execute(pinch())
    with pytest.raises(InputError, match="not be overwritten"):
        Rig("memq://", rig.scene, tmp_path)


def test_nothing_is_sent_unless_armed_limited_and_safe(bench, scene, pinch):
    at, safe = bench(), pinch()
    with pytest.raises(InputError, match="not armed"):
        Rig(at.bus, scene).execute(safe)
    with pytest.raises(InputError, match=r"\[workspace\]"):
        Rig(at.bus, scene.model_copy(update={"workspace": Workspace()})).arm()
    for end, duration in [
        (safe.end * np.nan, 0.4),
        (safe.end[:1], 0.4),
        (-safe.end, 0.4),
        (safe.end, 5),
    ]:
        with pytest.raises(InputError):
            at.rig.execute(Approach(safe.start, end, duration))
    with pytest.raises(InputError, match="True or False"):
        connect("memq://", None, armed="false")
    assert not at.targets


def _frozen(channel, data):
    return data[:8] + bytes(8) + data[16:] if channel == POSES else data


def _interrupt(once=iter([KeyboardInterrupt])):  # noqa: B008
    if error := next(once, None):
        raise error


@pytest.mark.parametrize(
    ("tamper", "error", "message"),
    [
        (lambda channel, data: channel != POSES and data, RigError, "been silent for 0.2 s"),
        (_frozen, RigError, "only old stamps"),
        (lambda channel, data: channel != TOUCHES and data, RigError, "sensor 0 is stale"),
        (lambda channel, data: _interrupt() or data, KeyboardInterrupt, None),
    ],
)
def test_a_fault_withdraws_disarms_and_keeps_the_recording(
    bench, pinch, tmp_path, tamper, error, message
):
    at = bench(tamper)
    with pytest.raises(error, match=message):
        at.rig.execute(pinch())
    for _ in range(80):
        at.server.step()
    assert np.abs(at.server._state()[0, :, 0]).min() > 0.065
    assert at.rig.log.has_contact and read_log(tmp_path / "touch.csv").has_contact
    with pytest.raises(InputError, match="not armed"):
        at.rig.execute(pinch())


def test_a_rig_that_ignores_commands_is_noticed_and_a_broken_tracker_is_not(bench, pinch):
    spoilt = {TARGETS: None, REFERENCE: b"nonsense"}
    at = bench(lambda channel, data: spoilt.get(channel, data))
    at.touched = True
    with pytest.raises(RigError, match="not obeying"):
        at.rig.execute(pinch())


def test_a_collision_on_the_way_stops_the_run(bench, scene):
    start = np.array([[0.0, 0.0, 0.03], [0.1, 0.0, 0.03]])  # inside the object
    with pytest.raises(RigError, match="finger 0 is in contact during a move"):
        bench().rig.execute(Approach(start, start, 0.4))


def test_a_clock_offset_is_measured_before_arming(scene):
    bus, _ = simulate(scene=scene, clock_offset=0.25)
    with pytest.raises(InputError, match="set clock_offset to 0.25"):
        Rig(bus, scene).arm()
    health = Rig(bus, scene, clock_offset=0.25).health(0.5)
    assert health["rate (Hz)"].tolist() == pytest.approx([30, 30, 30, 1000], rel=0.02)


@pytest.mark.parametrize(
    ("stamps", "expected"), [((2, 2), 0.02), ((2, 1), 0.05), ((2, 1, 2), 0.08)]
)
def test_the_server_obeys_any_utime_that_differs_from_the_previous(scene, stamps, expected):
    bus, server = simulate(scene=scene)
    home = server._state()[0].copy()
    for stamp, rise in zip(stamps, (0.02, 0.05, 0.08), strict=False):
        bus.send(TARGETS, encode(TARGETS, (stamp, False, [0, 0, rise], 0)))
    for _ in range(150):
        bus.deliver(wait=1e-6)
    assert server._state()[0] - home == pytest.approx(np.array([[0, 0, expected]] * 2), abs=1e-3)


def test_the_server_clamps_neither_position_nor_speed(scene):
    bus, server = simulate(scene=scene, move_duration=0.05)
    bus.send(TARGETS, encode(TARGETS, (1, False, [0, 0, 0.4], 0)))
    speeds = []
    for _ in range(40):
        bus.deliver(wait=1e-6)
        speeds.append(server._state()[1, 0, 2])
    assert max(speeds) > 5 and server._state()[0, 0, 2] > scene.workspace.upper[2]
    with pytest.raises(InputError, match="move_duration must be"):
        simulate(move_duration=0)


def test_a_delayed_copy_of_the_approach_does_not_cancel_the_retreat(bench, pinch):
    commands = []

    def interrupt_then_reorder(channel, data):
        if channel == TARGETS:
            commands.append(data)
            if len(commands) == 1:
                raise KeyboardInterrupt
            if len(commands) == 15:  # after the retreat's first copies
                return commands[0]
        return data

    at = bench(interrupt_then_reorder)
    with pytest.raises(KeyboardInterrupt):
        at.rig.execute(pinch())
    assert len(commands) > 15 and np.abs(at.server._state()[0, :, 0]).min() > 0.065


def test_listen_only_does_not_arm_the_simulated_rig(pinch):
    with pytest.raises(InputError, match="not armed"):
        connect(None, None, listen_only=True).execute(pinch())


def test_the_server_has_only_three_fingers(scene):
    four = scene.actions.model_copy(update={"sides": ((1, 0, 0), (0, 1, 0)) * 2})
    with pytest.raises(InputError, match="3 fingers"):
        simulate(scene=scene.model_copy(update={"actions": four}))


def test_touch_finds_a_tilted_table(bench, scene):
    true = Table(origin=(0, 0, -0.005), normal=(0.03, -0.02, 1))
    table, presses = find_table(bench(truth=scene.model_copy(update={"table": true})).rig)
    assert table.origin == pytest.approx(true.origin, abs=1e-4)
    assert table.normal == pytest.approx(true.normal / np.linalg.norm(true.normal), abs=1e-3)
    assert presses.upward.min() > 0.99


def test_a_table_out_of_reach_is_reported(bench, scene):
    rig = bench(truth=scene.model_copy(update={"table": Table(origin=(0, 0, -0.03))})).rig
    with pytest.raises(RigError, match="no table within 15 mm"):
        find_table(rig)


@pytest.mark.parametrize("motion", ["guarded", "path"])
def test_rig_refuses_other_motions_before_sending_anything(scene, motion):
    bus, _ = simulate(scene=scene)
    commands, actions = bus.listen(TARGETS), scene.actions.model_copy(update={"motion": motion})
    scene = scene.model_copy(update={"actions": actions})
    with pytest.raises(InputError, match=f'actions.motion is "{motion}"'):
        Rig(bus, scene).arm()
    bus.deliver()
    assert not commands
    with pytest.raises(InputError, match="simulated rig runs only"):
        simulate(scene=scene)


def test_spring_force_over_max_force_withdraws_the_fingers(scene, pinch):
    workspace = scene.workspace.model_copy(update={"max_force": 1.0})
    bus, server = simulate(scene=scene, object="tower")
    rig, start = Rig(bus, scene.model_copy(update={"workspace": workspace})), pinch().start
    rig.arm()
    # From above, the object blocks finger 0 by over 60 mm, which is 1.2 N at 20 N/m.
    x, y, _ = server.true_mesh().center_mass
    start[0] = x, y, 0.13
    with pytest.raises(RigError, match=r"finger 0 reached .* workspace.max_force \(1 N\)"):
        rig.execute(Approach(start, np.array([[x, y, 0.023], start[1]]), 0.4))
    assert rig.log.has_contact and server._state()[0, 0, 2] > 0.12
