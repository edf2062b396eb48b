"""The rig's LCM channel names, and a user's overrides of them."""

from collections.abc import Mapping

from tactex.errors import InputError, unknown_name

POSES, TARGETS = "FINGERTIPS_POSITION", "FINGERTIPS_TARGET_KINEMATICS"
TOUCHES, REFERENCE = "DENSETACT_DATA", "CUBE_STATE"
DEFAULT_NAMES = (POSES, TARGETS, TOUCHES, REFERENCE)
SIMULATION = "_SIMULATION"
_MAX_NAME_BYTES = 63  # LCM's limit

# {default name: name on the network}, or the same as the text "DEFAULT=NAME,DEFAULT=NAME"
type ChannelOverrides = Mapping[str, str] | str | None


def parse_channel_overrides(channels: ChannelOverrides) -> dict[str, str]:
    """Validate `channels`, and return it as a dictionary."""
    if channels is None:
        return {}
    if isinstance(channels, str):
        pairs = [entry.partition("=") for entry in channels.split(",")]
        if all(separator for _, separator, _ in pairs):
            channels = {default.strip(): name.strip() for default, _, name in pairs}
    if not isinstance(channels, Mapping):
        raise InputError(
            f"channels must be a mapping or text such as {REFERENCE}=NAME, got {channels!r}"
        )
    for default, name in channels.items():
        if default not in DEFAULT_NAMES:
            raise unknown_name("channel", default, DEFAULT_NAMES)
        if not isinstance(name, str) or not 0 < len(name.encode()) <= _MAX_NAME_BYTES:
            raise InputError(
                f"channels: the name for {default} must be text of 1 to {_MAX_NAME_BYTES} bytes, "
                f"got {name!r}"
            )
    return dict(channels)


def resolve_channel_names(simulated: bool, channels: ChannelOverrides) -> dict[str, str]:
    """Map each default name to its name on the network. An override never gets the suffix."""
    suffix = SIMULATION if simulated else ""
    names = {default: default + suffix for default in DEFAULT_NAMES}
    names |= parse_channel_overrides(channels)
    if len(set(names.values())) < len(names):
        raise InputError(f"channels must give each stream a different name, got {names}")
    return names
