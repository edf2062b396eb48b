"""What the user knows before the first touch: fingers, object, sensor and allowed actions."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from functools import partial
from operator import ge
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tactex.errors import InputError, unknown_name
from tactex.files import FilePath, read_text, write_atomically

_MAX_MEGABYTES = 1
_TABLE_CLEARANCE = 0.006  # under a fingertip, when the scene gives no `min_height`
_PATH_DURATION, _GUARDED_DURATION = 3.0, 10.0  # seconds, when the scene gives no `duration`
# A single guarded probe approaches from every side and from above.
_PROBE_DEFAULTS = {"sides": [(-1, 0, 0)], "azimuth": (-3.1416, 3.1416), "elevation": (0, 1.5707)}
_COLUMN_NAMES = (
    "time finger action contact x y z nx ny nz fx fy fz qx qy qz qw rotvec_x rotvec_y rotvec_z"
)
_UNITS = {"m": "Lengths are in metres, not millimetres.", "rad": "Angles are radians, not degrees."}


def _at_most(limit: float, unit: str) -> AfterValidator:
    """A limit far above real use, which catches a value in the wrong unit."""

    def check(value: float) -> float:
        if abs(value) > limit:
            raise ValueError(f"{value:g} is beyond the limit of {limit:g} {unit}. {_UNITS[unit]}")
        return value

    return AfterValidator(check)


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"the lower bound must come first, as in [{pair[1]:g}, {pair[0]:g}]")
    return pair


def _has_heading(side: tuple[float, float, float]) -> tuple[float, float, float]:
    if side[0] == side[1] == 0:
        raise ValueError("a side needs an x or a y; `elevation` says how steeply a finger comes")
    return side


def _has_length(vector: tuple[float, float, float]) -> tuple[float, float, float]:
    if not any(vector):
        raise ValueError("a direction cannot be zero")
    return vector


Positive = Annotated[StrictFloat, Field(gt=0)]
NonNegative = Annotated[StrictFloat, Field(ge=0)]
Length = Annotated[Positive, _at_most(2, "m")]
Coordinate = Annotated[StrictFloat, _at_most(100, "m")]
PositionError = Annotated[NonNegative, _at_most(0.05, "m")]
Azimuth = Annotated[StrictFloat, _at_most(6.3, "rad")]
Elevation = Annotated[StrictFloat, _at_most(1.571, "rad")]
Side = Annotated[tuple[StrictFloat, StrictFloat, StrictFloat], AfterValidator(_has_heading)]
Point = tuple[Coordinate, Coordinate, Coordinate]
Direction = Annotated[tuple[StrictFloat, StrictFloat, StrictFloat], AfterValidator(_has_length)]
Ordered = AfterValidator(_ordered)


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Fingers(_Section):
    radius: Annotated[Positive, _at_most(0.2, "m")]
    mass: Positive | None = None
    stiffness: Positive | None = None
    damping: NonNegative | None = None
    tip: Point = (0.0, 0.0, 0.0)  # the fingertip's centre in the frame whose pose is recorded


class Shaft(_Section):
    """A cylinder from each fingertip's centre along `axis`, which the planner keeps clear."""

    radius: Annotated[Positive, _at_most(0.2, "m")] | None = None
    axis: Direction = (0.0, 0.0, 1.0)  # in the robot's frame, from the fingertip to the arm


class Object(_Section):
    mass: Positive | None = None
    table_friction: NonNegative | None = None
    finger_friction: NonNegative | None = None
    size: Annotated[tuple[Length, Length], Ordered] = (0.02, 0.2)
    fixed: StrictBool = False


class Sensor(_Section):
    position_offset: PositionError | None = None
    position_noise: PositionError | None = None
    normal_noise: Annotated[NonNegative, _at_most(1, "rad")] | None = None


class Actions(_Section):
    centre: tuple[Coordinate, Coordinate] = (0.0, 0.0)
    sides: Annotated[tuple[Side, ...], Field(min_length=1)] = ((-1.0, 0.0, 0.0), (1.0, 0.0, 0.0))
    radius: Length = 0.12
    duration: Annotated[Positive, Field(le=60)] = 1.0
    min_height: Length = 0.018
    azimuth: Annotated[tuple[Azimuth, Azimuth], Ordered] = (-1.2566, 1.2566)
    elevation: Annotated[tuple[Elevation, Elevation], Ordered] = (-0.5236, 1.2566)
    motion: Literal["line", "guarded", "path"] = "line"

    @model_validator(mode="before")
    @classmethod
    def _apply_motion_defaults(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if values.get("motion") == "path":
            return {"duration": _PATH_DURATION} | values
        if values.get("motion") != "guarded":
            return values
        sides = values.get("sides", _PROBE_DEFAULTS["sides"])
        is_one_probe = isinstance(sides, list | tuple) and len(sides) == 1
        return {"duration": _GUARDED_DURATION} | (_PROBE_DEFAULTS if is_one_probe else {}) | values


class Table(_Section):
    """Where the table lies in the robot's frame, which is that of logs and approaches."""

    origin: Point = (0.0, 0.0, 0.0)
    normal: Direction = (0.0, 0.0, 1.0)


class Workspace(_Section):
    """The box, in the robot's frame, that fingertip centres keep to, and how they may move."""

    lower: Point | None = None
    upper: Point | None = None
    max_speed: Annotated[Positive, Field(le=5)] = 0.4
    max_force: Positive = 20.0  # newtons, on one fingertip
    travel_height: Length | None = None

    @model_validator(mode="after")
    def _is_a_box(self) -> Workspace:
        if (self.lower is None) != (self.upper is None):
            raise ValueError("give both corners, lower and upper")
        if self.lower and self.upper and any(map(ge, self.lower, self.upper, strict=True)):
            raise ValueError("lower must be below upper in x, y and z")
        return self


class Dome(_Section):
    """A fingertip feels only within `cone` of its axis, by default opposite to its side."""

    cone: Annotated[Positive, _at_most(3.142, "rad")] | None = None
    axes: tuple[Direction, ...] | None = None


class Recording(_Section):
    """How to read a log whose headings, units, topics or force convention are not the standard."""

    columns: dict[str, str] = {}  # the file's heading for each column
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    length_unit: Literal["m", "cm", "mm", "in"] = "m"
    pose_topic: str | None = None
    wrench_topic: str | None = None
    force_frame: Literal["base", "tool"] | None = None
    force_sign: Literal[1, -1] | None = None  # -1 if the force is that of the finger on the object
    force_rotation: tuple[Azimuth, Azimuth, Azimuth] = (0.0, 0.0, 0.0)  # sensor to `force_frame`
    contact_threshold: Positive | None = None  # newtons

    @field_validator("columns")
    @classmethod
    def _check_column_names(cls, columns: dict[str, str]) -> dict[str, str]:
        for name, heading in columns.items():
            if name not in _COLUMN_NAMES.split():
                raise unknown_name("column", name, _COLUMN_NAMES.split())
            if list(columns.values()).count(heading) > 1:
                raise ValueError(f"the heading {heading!r} is given for two columns")
        return columns

    def __hash__(self) -> int:
        return hash(frozenset(self.columns.items()))


class Scene(_Section):
    """A scene file's content. `None` stands for a value that the user does not know."""

    fingers: Fingers
    object: Object = Object()
    sensor: Sensor = Sensor()
    actions: Actions = Field(default=Actions(), validate_default=True)
    table: Table = Table()
    workspace: Workspace = Workspace()
    dome: Dome = Dome()
    shaft: Shaft = Shaft()
    recording: Recording = Recording()

    @field_validator("dome")
    @classmethod
    def _one_axis_a_finger(cls, dome: Dome, info: ValidationInfo) -> Dome:
        if dome.axes is None or "actions" not in info.data:
            return dome
        if len(dome.axes) != len(info.data["actions"].sides):
            raise ValueError("axes needs one entry for each of actions.sides")
        if dome.cone is None:
            raise ValueError("axes means nothing without cone")
        return dome

    @field_validator("actions")
    @classmethod
    def _clear_the_table(cls, actions: Actions, info: ValidationInfo) -> Actions:
        radius = info.data["fingers"].radius if "fingers" in info.data else 0.0
        if "min_height" not in actions.model_fields_set:
            lowest = 0.0 if actions.motion == "guarded" else actions.min_height
            height = max(lowest, radius + _TABLE_CLEARANCE)
            return actions.model_copy(update={"min_height": height})
        if actions.min_height < radius:
            raise ValueError(
                f"min_height ({actions.min_height:g}) is that of the fingertip's centre, so under "
                f"fingers.radius ({radius:g}) it would push the finger into the table"
            )
        return actions


def read_scene(path: FilePath) -> Scene:
    """Read a scene from a TOML file. Raises `InputError` with the key and the cause."""
    text = read_text(path, _MAX_MEGABYTES)
    try:
        return Scene.model_validate(tomllib.loads(text))
    except ValidationError as error:
        # A mistyped key also makes the right one go missing; the mistyping is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_explain(fault)}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: not valid TOML: {error}. Lines look like `radius = 0.01`, in UTF-8, with a "
            "decimal point and no unit."
        ) from None


def write_scene(scene: Scene, path: FilePath) -> None:
    """Write a TOML file that `read_scene` reads back as the same scene."""
    write_atomically(path, tomli_w.dumps(scene.model_dump(exclude_none=True)))


def _explain(fault: Mapping[str, Any]) -> str:
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    place, kind = ".".join(keys), fault["type"]
    if kind == "extra_forbidden":
        return _unknown_key(keys)
    if kind == "missing" and keys == list(fault["loc"]):
        return f"{'fingers.radius' if place == 'fingers' else place} is required"
    if kind == "value_error":
        return f"{place}: {fault['ctx']['error']}"
    if kind in ("model_type", "dict_type"):
        return f"{place} must be one section, headed [{place}]"
    if kind in ("missing", "tuple_type", "too_long", "too_short"):
        example = Scene(fingers=Fingers(radius=0.01)).model_dump(mode="json")
        like = example.get(keys[0], {}).get(keys[-1])
        return f"{place} must be a list{f' like {like}' if like else ' of another length'}"
    return f"{place}: {fault['msg'].replace('Input should', 'must')}, not {fault['input']!r}"


def _unknown_key(keys: list[str]) -> str:
    """Suggest the nearest key: in the same section if there is one, otherwise anywhere."""
    *section, key = keys
    definitions = Scene.model_json_schema()["$defs"]
    homes = {name: definitions[name.title()]["properties"] for name in Scene.model_fields}
    siblings = list(homes[section[0]] if section else homes)
    place = f"in [{section[0]}], " if section else ""
    nearest = partial(get_close_matches, key.lower(), n=1)
    for home, known in homes.items():
        elsewhere = [key] if key in known else [] if nearest(siblings) else nearest(known)
        if elsewhere and [home] != section:
            return f"{place}unknown key {key!r}. Did you mean {elsewhere[0]!r} under [{home}]?"
    return place + str(unknown_name("key", key, siblings))
