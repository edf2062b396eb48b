"""Simulated rigs whose move duration matches the scene's, differs from it, or changes."""

from types import SimpleNamespace

import numpy as np
import pytest

from tactex import Approach, InputError
from tactex.experiments.rig import rig_scene, simulate
from tactex.robots.rig import Rig, RigError
from tactex.robots.rig.wire import POSES, TARGETS, TOUCHES, decode, encode

APPROACH = Approach(*np.array([[[-x, 0, 0.023], [x, 0, 0.023]] for x in (0.08, 0.025)]), 1.0)


def make_simulation(duration=1.0, move_duration=None, setting="rig", **options):
    """An unarmed rig, with the true finger states and the commanded targets so far."""
    scene = rig_scene(setting)
    actions = scene.actions.model_copy(update={"duration": duration})
    bus, server = simulate(setting=setting, move_duration=move_duration or duration, **options)
    rig = Rig(bus, scene.model_copy(update={"actions": actions}), timeout=60)
    simulation = SimpleNamespace(rig=rig, bus=bus, server=server, states=[], targets={})
    send = bus.send

    def record_and_send(channel, data):
        if channel == POSES:
            simulation.states.append(server._state().copy())
        if channel == TARGETS:
            (command,) = decode(channel, data)
            simulation.targets[command["utime"]] = command["position"][:2]
        send(channel, data)

    bus.send = record_and_send
    return simulation


def get_peak_speed(simulation):
    return np.linalg.norm(np.array(simulation.states)[:, 1], axis=-1).max()


@pytest.mark.parametrize("move_duration", [0.05, 0.7, 1.5])
def test_a_mismatch_is_refused_after_only_short_slow_moves(move_duration):
    simulation = make_simulation(1.0, move_duration, loss=0.1)
    with pytest.raises(InputError, match="target_kinematics_update_frequency to 1 "):
        simulation.rig.arm()
    assert simulation.rig.measured_duration == pytest.approx(move_duration, rel=0.15, abs=0.02)
    with pytest.raises(InputError, match="not armed"):
        simulation.rig.execute(APPROACH)
    positions = np.array(simulation.states)[:, 0]
    assert np.linalg.norm(positions - positions[0], axis=-1).max() < 0.014
    assert get_peak_speed(simulation) < 0.3


@pytest.mark.parametrize(
    ("setting", "duration", "loss", "seed"),
    [
        ("rig", 1.0, 0.1, 1),
        ("rig", 0.2, 0.0, 2),
        ("rig", 0.5, 0.5, 3),
        ("rig", 2.0, 0.3, 4),
        ("paper", 0.4, 0.1, 5),
        ("slippery", 0.1, 0.0, 6),
    ],
)
def test_a_matching_rig_arms(setting, duration, loss, seed):
    rig = make_simulation(duration, setting=setting, loss=loss, seed=seed).rig
    rig.arm()
    assert rig.measured_duration == pytest.approx(duration, rel=0.15)


@pytest.mark.parametrize("move_duration", [1.0, 0.05])
def test_lag_is_distinguished_from_move_duration(move_duration):
    simulation = make_simulation(1.0, move_duration)
    command = simulation.server._command
    # Without velocity feedforward, the fingers lag by damping / stiffness = 0.5 s.
    simulation.server._command = lambda position, velocity: command(position, 0 * velocity)
    if move_duration == 1.0:
        simulation.rig.arm()
        assert simulation.rig.measured_duration == pytest.approx(1.0, rel=0.2)
    else:
        with pytest.raises(InputError, match="target_kinematics_update_frequency"):
            simulation.rig.arm()


def test_a_rig_that_ignores_commands_is_not_armed():
    simulation = make_simulation(0.2)
    simulation.server._obey = lambda data: None
    with pytest.raises(RigError, match="did not follow a test move of 8.0 mm"):
        simulation.rig.arm()


def test_a_finger_in_contact_is_not_moved():
    simulation = make_simulation()
    send, contact = simulation.bus.send, (True, np.eye(4), 0)

    def send_contact(channel, data):
        if channel == TOUCHES:
            data = encode(TOUCHES, *[(utime, *contact) for utime in decode(channel, data)["utime"]])
        send(channel, data)

    simulation.bus.send = send_contact
    with pytest.raises(RigError, match="free it before arming"):
        simulation.rig.arm()
    assert not simulation.targets


def test_a_speedup_after_arming_stops_the_first_move_without_a_retreat():
    simulation = make_simulation(loss=0.1)
    simulation.rig.arm()
    simulation.server.move_duration = 0.05
    simulation.targets.clear()
    initial = simulation.server._state()[0].copy()
    with pytest.raises(RigError, match=r"exceeds workspace.max_speed.*update_frequency to 1 "):
        simulation.rig.execute(APPROACH)
    waypoint, hold = simulation.targets.values()
    position, velocity = simulation.server._state()
    assert np.linalg.norm(waypoint - initial, axis=1).min() > 0.1
    assert np.linalg.norm([hold - initial, position - initial], axis=-1).max() < 0.04
    assert np.abs(velocity).max() < 0.05
    with pytest.raises(InputError, match="not armed"):
        simulation.rig.execute(APPROACH)
    with pytest.raises(InputError, match="takes about 0.0"):
        simulation.rig.arm()


def test_a_retreat_that_is_too_fast_is_stopped():
    simulation = make_simulation()
    simulation.rig.arm()
    server, initial_height = simulation.server, simulation.server._state()[0, 0, 2]

    def step_then_interrupt():
        server.step()
        if server.move_duration == 1.0 and server._state()[0, 0, 2] > initial_height + 0.1:
            server.move_duration = 0.05
            raise KeyboardInterrupt

    simulation.bus.instead_of_waiting = step_then_interrupt
    with pytest.raises(KeyboardInterrupt):
        simulation.rig.execute(APPROACH)
    assert server._state()[0, 0, 2] > initial_height + 0.03


def test_noise_and_loss_raise_no_alarm_at_the_speed_limit():
    simulation = make_simulation(loss=0.3)
    simulation.rig.arm()
    start = np.array([[-0.12, -0.133, 0.1], [0.12, -0.133, 0.1]])
    assert len(simulation.rig.execute(Approach(start, start * [1, -1, 1], 1.0))) == 1
    assert get_peak_speed(simulation) == pytest.approx(0.4, rel=0.05)
