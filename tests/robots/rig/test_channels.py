import pytest

from tactex import InputError
from tactex.experiments.rig import simulate
from tactex.robots.rig import Rig, read_lcm_log
from tactex.robots.rig.channels import POSES, REFERENCE, TARGETS, TOUCHES, resolve_channel_names


def test_an_override_is_exact_and_may_be_given_as_text():
    names = resolve_channel_names(True, "CUBE_STATE=TRACK, DENSETACT_DATA=TOUCH")
    assert names == resolve_channel_names(True, {REFERENCE: "TRACK", TOUCHES: "TOUCH"})
    assert (names[REFERENCE], names[POSES]) == ("TRACK", "FINGERTIPS_POSITION_SIMULATION")


@pytest.mark.parametrize(
    ("channels", "message"),
    [
        ("CUBE_STATE", "must be a mapping"),
        (3, "must be a mapping"),
        ("CUBE_STAT=A", "Choose from: FINGERTIPS_POSITION"),
        ("CUBE_STATE=", "1 to 63 bytes"),
        ({REFERENCE: "A" * 64}, "1 to 63 bytes"),
        ({REFERENCE: POSES}, "different name"),
    ],
)
def test_invalid_channels_are_rejected(scene, channels, message):
    with pytest.raises(InputError, match=message):
        Rig("memq://", scene, channels=channels)


def test_a_rig_and_its_log_use_the_overridden_names(scene, tmp_path):
    channels = {POSES: POSES, TOUCHES: TOUCHES, TARGETS: "arm[0].target"}
    bus, _ = simulate(scene=scene, channels=channels)
    with Rig(bus, scene, tmp_path) as rig:
        rig.arm()
    with pytest.raises(InputError, match="are mixed.*channels parameter"):
        read_lcm_log(tmp_path / "rig.lcm")
    recording = read_lcm_log(tmp_path / "rig.lcm", channels="CUBE_STATE=CUBE_STATE_SIMULATION")
    assert set(recording.counts) == {POSES, TOUCHES, REFERENCE}
