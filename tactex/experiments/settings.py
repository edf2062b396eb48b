"""The simulated settings: a scene, and the faults of its sensor."""

from dataclasses import dataclass, replace
from math import pi

from tactex.errors import unknown_name
from tactex.robots.sensor_noise import SensorNoise
from tactex.scene import Actions, Fingers, Object, Scene, Sensor, Shaft


@dataclass(frozen=True)
class Setting:
    scene: Scene
    noise: SensorNoise
    settling_timeout: float = 0.0  # seconds to wait, between actions, for a falling object


def _make_setting(
    fingers: Fingers,
    body: Object,
    actions: Actions,
    noise: SensorNoise,
    settling_timeout: float = 0.0,
    shaft_radius: float | None = None,
) -> Setting:
    sensor = Sensor(**{name: getattr(noise, name) for name in Sensor.model_fields})
    shaft = Shaft(radius=shaft_radius)
    scene = Scene(fingers=fingers, object=body, sensor=sensor, actions=actions, shaft=shaft)
    return Setting(scene, noise, settling_timeout)


_PAPER_FINGERS = Fingers(radius=0.01, mass=0.5, stiffness=20.0, damping=10.0)
_LIGHT_FINGERS = Fingers(radius=0.01575, mass=0.15, stiffness=20.0, damping=10.0)
_SLIPPERY_OBJECT = Object(mass=0.5, table_friction=0.17, finger_friction=0.18)
_FINGER_OBJECT = Object(mass=0.3, table_friction=0.35, finger_friction=0.46)
_FINGER_NOISE = SensorNoise(
    position_noise=0.0002, normal_noise=0.05, force_threshold=0.1, force_window=0.008
)
_PROBE = Fingers(radius=0.005, mass=1.0, stiffness=5000.0, damping=140.0)
_PROBE_OBJECT = Object(mass=0.3, table_friction=0.35, finger_friction=0.3)
_PROBE_ACTIONS = Actions(motion="guarded", duration=3.0, min_height=0.01, elevation=(0, 1.5))
_PROBE_NOISE = SensorNoise(position_noise=0.0001, force_threshold=0.25, output="flag")
_WRIST_NOISE = replace(_PROBE_NOISE, output="force", force_noise=0.05)
SETTINGS = {
    "paper": _make_setting(
        _PAPER_FINGERS,
        Object(mass=0.5, table_friction=0.46, finger_friction=0.46),
        Actions(min_height=0.018),
        SensorNoise(),
    ),
    "slippery": _make_setting(
        _LIGHT_FINGERS, _SLIPPERY_OBJECT, Actions(min_height=0.022), SensorNoise()
    ),
    "grippy": _make_setting(
        Fingers(radius=0.01, mass=0.5, stiffness=60.0, damping=10.0),
        Object(mass=0.1, table_friction=1.0, finger_friction=0.3),
        Actions(min_height=0.018),
        SensorNoise(),
        settling_timeout=3.0,
    ),
    "rig": _make_setting(
        _LIGHT_FINGERS,
        _SLIPPERY_OBJECT,
        Actions(min_height=0.022, azimuth=(-pi / 4, pi / 4), elevation=(-pi / 8, pi / 4)),
        SensorNoise(
            position_offset=0.004,
            position_noise=0.0005,
            normal_noise=0.12,
            force_threshold=0.3,
            false_contact_rate=0.005,
        ),
    ),
    "fingers": _make_setting(_PAPER_FINGERS, _FINGER_OBJECT, Actions(), _FINGER_NOISE),
    "sliding": _make_setting(_PAPER_FINGERS, _FINGER_OBJECT, Actions(motion="path"), _FINGER_NOISE),
    "arm": _make_setting(_PROBE, _PROBE_OBJECT, _PROBE_ACTIONS, _WRIST_NOISE),
    "switch": _make_setting(_PROBE, _PROBE_OBJECT, _PROBE_ACTIONS, _PROBE_NOISE),
    "stylus": _make_setting(
        Fingers(radius=0.005, mass=2.0, stiffness=50_000.0, damping=630.0),
        _PROBE_OBJECT,
        Actions(motion="guarded"),
        _WRIST_NOISE,
        shaft_radius=0.002,
    ),
}


def find_setting(name: str) -> Setting:
    if name not in SETTINGS:
        raise unknown_name("setting", name, SETTINGS)
    return SETTINGS[name]
