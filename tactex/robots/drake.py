"""A simulated robot: spherical fingertips and a free object on a table, in Drake."""

import logging
from collections.abc import Iterator

import numpy as np
import trimesh
from scipy.spatial.distance import pdist

from tactex.errors import InputError
from tactex.frames import Change
from tactex.mesh_file import is_convex
from tactex.planning.actions import Approach, senses
from tactex.robots.sensor_noise import SensorNoise
from tactex.robots.system_libraries import explain_missing_library
from tactex.scene import Scene
from tactex.shapes.measures import surface_distance
from tactex.touch_log import Action, TouchLog

with explain_missing_library():
    from pydrake.geometry import (
        AddCompliantHydroelasticProperties,
        AddContactMaterial,
        AddRigidHydroelasticProperties,
        Convex,
        HalfSpace,
        ProximityProperties,
        SceneGraph,
        Sphere,
    )
    from pydrake.math import RigidTransform
    from pydrake.multibody.plant import (
        AddMultibodyPlantSceneGraph,
        CoulombFriction,
        DiscreteContactApproximation,
    )
    from pydrake.multibody.tree import (
        PdControllerGains,
        PrismaticJoint,
        RotationalInertia,
        SpatialInertia,
        UnitInertia,
    )
    from pydrake.systems.analysis import Simulator
    from pydrake.systems.framework import DiagramBuilder

    from tactex.robots.concave import Tiles
    from tactex.robots.shaft import ShaftModel

TIME_STEP = 1e-3
SAMPLE_RATE = 30.0
HOLD = 0.25  # seconds that recording continues after an approach, by default
GUARD_LATENCY = 0.008  # seconds from a force over the threshold to a stopped target
_GUARD_HOLD = 0.1  # seconds that recording continues once every guarded finger has stopped
_FREE_MARGIN = 5e-4  # metres of clearance down to which a guarded move skips the physics
_COMMAND_PERIOD = 5e-3  # the fingers' targets are renewed this often
_SETTLING_TIME = 0.3  # after the fingers are withdrawn, unrecorded
_CONTACT_STIFFNESS = 2e5  # N/m: a touch sinks in by micrometres
_CONTACT_GAP = 2e-5  # a finger this close counts as touching
# Drake lifts a sliding finger by friction x speed x time step, so its force chatters at 1 kHz.
_SLIDING_GAP = 2e-4  # replaces _CONTACT_GAP for a sensor that averages that force
_FLUSH = 1e-3  # radians between two triangles that touch the table together
_TABLE_SINKING = 1e-5  # under the object's weight; any stiffer and friction comes out too high

# The time since the approach began, the result of `_read`, and the object's pose.
type _Samples = Iterator[tuple[float, np.ndarray, np.ndarray]]

# Drake warns that the table cannot touch deformable bodies, of which there are none.
logging.getLogger("drake").addFilter(lambda record: "deformable" not in record.getMessage())


class DrakeWorld:
    """The simulation, which runs in the table's frame, for a robot or a server to drive.

    `body` is the object where it starts, in the table's frame: any closed mesh. Drake collides
    a mesh as its convex hull, which is right for the table. If the object is not convex, the
    fingers meet `Tiles` instead.
    """

    def __init__(self, scene: Scene, body: trimesh.Trimesh) -> None:
        known = {**dict(scene.fingers), **{f"object.{key}": value for key, value in scene.object}}
        if missing := [name for name, value in known.items() if value is None]:
            raise InputError(f"a simulation needs every physical value; missing: {missing}")
        if scene.object.table_friction == 0:
            raise InputError("a simulation needs an object.table_friction above 0")
        self._scene = scene
        self._to_robot = Change.robot_from(scene.table)
        self._count = len(scene.actions.sides)
        convex = is_convex(body)
        body = body.convex_hull if convex else body
        self._surface = body.copy().apply_translation(-body.center_mass)

        builder = DiagramBuilder()
        self._plant, geometry = AddMultibodyPlantSceneGraph(builder, TIME_STEP)
        # The default lags friction behind the normal force, and overstates it in stiff contact.
        self._plant.set_discrete_contact_approximation(DiscreteContactApproximation.kSimilar)
        self._add_table_and_object(convex)
        self._hand = self._plant.AddModelInstance("fingers")
        self._tips = [self._add_finger(index) for index in range(self._count)]
        self._plant.set_gravity_enabled(self._hand, False)
        self._shafts = [self._add_shaft(geometry, tip) for tip in self._tips if scene.shaft.radius]
        self._shaft_clearance = np.inf
        self._finger_indices = {tip: index for index, tip in enumerate(self._tips)}
        self._finger_indices |= {shaft.id: index for index, shaft in enumerate(self._shafts)}
        self._tiles = None if convex else Tiles(self._surface, scene.fingers.radius)
        if self._tiles:
            skin = _material(self._object_friction)
            self._tiles.register(self._plant, geometry, self._object, self._tips, skin)
        self._plant.Finalize()
        self._simulator = Simulator(builder.Build())
        self._context = self._plant.GetMyMutableContextFromRoot(self._simulator.get_context())
        self._shapes = geometry.GetMyMutableContextFromRoot(self._simulator.get_context())
        self._plant.SetFreeBodyPose(self._context, self._object, RigidTransform(body.center_mass))
        self._withdraw()

    def true_mesh(self) -> trimesh.Trimesh:
        """The object's surface now, in the robot's frame. For scoring only."""
        return self._surface.copy().apply_transform(self._object_pose())

    def _object_pose(self) -> np.ndarray:
        pose = self._plant.EvalBodyPoseInWorld(self._context, self._object).GetAsMatrix4()
        return pose if self._to_robot.is_identity else self._to_robot.matrix @ pose

    def _add_table_and_object(self, convex: bool) -> None:
        plant, thing = self._plant, self._scene.object
        assert thing.mass and thing.table_friction
        tensor = self._surface.moment_inertia * thing.mass / self._surface.mass
        moments = RotationalInertia(*np.diag(tensor), tensor[0, 1], tensor[0, 2], tensor[1, 2])
        inertia = SpatialInertia.MakeFromCentralInertia(thing.mass, np.zeros(3), moments)
        self._object = plant.AddRigidBody("object", plant.AddModelInstance("object"), inertia)
        # Hydroelastic contact gives the table a patch; point contact would give it one point.
        soft = _material(self._object_friction)
        outline = self._surface if convex else self._surface.convex_hull
        AddCompliantHydroelasticProperties(0.01, _modulus(outline, thing.mass), soft)
        hull = Convex(np.vstack([self._surface.vertices, _apexes(outline)]).T, "object")
        self._hull = plant.RegisterCollisionGeometry(
            self._object, RigidTransform(), hull, "object", soft
        )
        hard = _material(self._partner_friction(thing.table_friction))
        AddRigidHydroelasticProperties(hard)
        plant.RegisterCollisionGeometry(
            plant.world_body(), RigidTransform(), HalfSpace(), "table", hard
        )

    def _add_finger(self, index: int) -> object:
        plant, fingers = self._plant, self._scene.fingers
        parent = plant.world_body()
        for name, axis in zip("xyz", np.eye(3), strict=True):
            mass = fingers.mass if name == "z" else 0.0
            inertia = SpatialInertia(mass, np.zeros(3), UnitInertia.SolidSphere(fingers.radius))
            link = plant.AddRigidBody(f"{name}{index}", self._hand, inertia)
            slide = PrismaticJoint(link.name(), parent.body_frame(), link.body_frame(), axis)
            motor = plant.AddJointActuator(link.name(), plant.AddJoint(slide))
            motor.set_controller_gains(PdControllerGains(p=fingers.stiffness, d=fingers.damping))
            parent = link
        tip, skin = Sphere(fingers.radius), _material(self._finger_friction)
        return plant.RegisterCollisionGeometry(parent, RigidTransform(), tip, "tip", skin)

    def _add_shaft(self, geometry: SceneGraph, tip: object) -> ShaftModel:
        axis = self._to_robot.inverse.vectors(trimesh.unitize(self._scene.shaft.axis))
        shaft = ShaftModel(self._surface, self._scene.shaft.radius or 0.0, axis)
        finger = self._plant.GetBodyFromFrameId(geometry.model_inspector().GetFrameId(tip))
        materials = _material(self._finger_friction), _material(self._object_friction)
        shaft.register(self._plant, geometry, (finger, self._object), materials)
        return shaft

    @property
    def _finger_friction(self) -> float:
        return self._partner_friction(self._scene.object.finger_friction or 0.0)

    @property
    def _object_friction(self) -> float:
        thing = self._scene.object
        return max(thing.table_friction or 0.0, thing.finger_friction or 0.0)

    def _partner_friction(self, combined: float) -> float:
        """Drake combines two coefficients by their harmonic mean; this undoes that."""
        return combined * self._object_friction / (2 * self._object_friction - combined)

    def _command(self, position: np.ndarray, velocity: np.ndarray) -> None:
        target = np.concatenate([position.ravel(), velocity.ravel()])
        self._plant.get_desired_state_input_port(self._hand).FixValue(self._context, target)
        if not self._tiles and not self._shafts:
            return
        state = self._plant.GetPositionsAndVelocities(self._context, self._hand).reshape(2, -1, 3)
        to_object = self._object.EvalPoseInWorld(self._context).inverse()
        if self._tiles:
            midway = state[0] + state[1] * _COMMAND_PERIOD / 2
            self._tiles.lay(self._shapes, [to_object @ centre for centre in midway])
        for shaft, centre in zip(self._shafts, state[0], strict=False):
            clearance = shaft.update(self._shapes, to_object, centre)
            self._shaft_clearance = min(self._shaft_clearance, clearance)

    def _place_fingers(self, position: np.ndarray, velocity: np.ndarray | None = None) -> None:
        velocity = np.zeros_like(position) if velocity is None else velocity
        self._plant.SetPositions(self._context, self._hand, position.ravel())
        self._plant.SetVelocities(self._context, self._hand, velocity.ravel())
        self._command(position, velocity)

    def _withdraw(self) -> None:
        self._place_fingers(np.array([[index, 0.0, 10.0] for index in range(self._count)]))
        self._simulator.AdvanceTo(self._simulator.get_context().get_time() + _SETTLING_TIME)

    def _read(self, gap: float = _CONTACT_GAP) -> np.ndarray:
        """Position, normal and force (3, fingers, 3); the last two are zero without contact."""
        reading = np.zeros((3, self._count, 3))
        reading[0] = self._plant.GetPositions(self._context, self._hand).reshape(-1, 3)
        for index, contacts in enumerate(self._get_contacts()):
            normal = _blend(self._normals(reading[0, index], gap), contacts)
            if senses(self._scene, np.array(index), normal):
                reading[1, index] = normal
            reading[2, index] = sum(force for force, _ in contacts)
        return reading

    def _get_forces(self) -> np.ndarray:
        """Return (fingers, 3) the net contact force on each finger."""
        contacts = self._get_contacts()
        return np.array([sum((force for force, _ in each), np.zeros(3)) for each in contacts])

    def _get_contacts(self) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        """Return, for each finger and its shaft, the force and the normal of each contact.

        A guarded finger senses any body, and the others only the object.
        """
        results = self._plant.get_contact_results_output_port().Eval(self._context)
        contacts: list[list] = [[] for _ in self._tips]
        is_guarded = self._scene.actions.motion == "guarded"
        for info in map(results.point_pair_contact_info, range(results.num_point_pair_contacts())):
            pair = info.point_pair()
            if is_guarded or self._object.index() in (info.bodyA_index(), info.bodyB_index()):
                for geometry_id, sign in ((pair.id_B, 1), (pair.id_A, -1)):
                    if geometry_id in self._finger_indices:
                        contact = sign * info.contact_force(), -sign * pair.nhat_BA_W
                        contacts[self._finger_indices[geometry_id]].append(contact)
        return contacts

    def _normals(self, centre: np.ndarray, gap: float) -> np.ndarray:
        """(walls, 3) the true surface's normal wherever a finger at `centre` touches it."""
        reach = self._scene.fingers.radius + gap
        if self._tiles:
            pose = self._plant.EvalBodyPoseInWorld(self._context, self._object)
            return self._tiles.near(pose.inverse() @ centre, reach)[0] @ pose.rotation().matrix().T
        query = self._plant.get_geometry_query_input_port().Eval(self._context)
        found = query.ComputeSignedDistanceToPoint(centre, reach)
        return np.array([near.grad_W for near in found if near.id_G == self._hull])


class DrakeRobot(DrakeWorld):
    """Runs approaches at 1 kHz and observes them at 30 Hz.

    Recording goes on for `hold` seconds after each approach ends. An object that is still turning
    once the fingers are withdrawn gets up to `patience` seconds more to come to rest.

    If `scene.actions.motion` is `"guarded"`, a force over `noise.force_threshold` is sampled at
    once, and that finger's target stops 8 ms later. A `[shaft]` pushes the object and loads the
    sensor as the fingertip does.

    Attributes:
        true_poses: for each action, (samples, 4, 4) the object's poses.
        peak_forces: for each guarded action, the largest force on a finger at any time step.
        shaft_clearances: for each action of a robot with a shaft, the least distance from a shaft
            to the parts of the object beside it. It is negative if they touched, and infinite if
            there are none. All three attributes are for scoring only.
    """

    def __init__(
        self,
        scene: Scene,
        body: trimesh.Trimesh,
        noise: SensorNoise | None = None,
        seed: int = 0,
        hold: float = HOLD,
        patience: float = 0.0,
    ) -> None:
        super().__init__(scene, body)
        self._hold, self._patience = hold, patience
        self._noise = noise or SensorNoise()
        self._rng = np.random.default_rng([seed, 1])
        self._offsets = self._noise.draw_offsets(self._count, self._rng)
        self.true_poses: list[np.ndarray] = []
        self.peak_forces: list[float] = []
        self.shaft_clearances: list[float] = []

    def execute(self, approach: Approach) -> TouchLog:
        if approach.start.shape != (self._count, 3) or approach.end.shape != (self._count, 3):
            raise InputError(f"this robot needs a start and an end of shape ({self._count}, 3)")
        approach = approach.seen_through(self._to_robot.inverse)
        to_object = self._object.EvalPoseInWorld(self._context).inverse()
        self._shaft_clearance = np.inf
        for shaft, centre in zip(self._shafts, approach.start, strict=False):
            if shaft.is_piercing(to_object, centre):
                self._shaft_clearance = -(self._scene.shaft.radius or 0.0)
        self._place_fingers(approach.start)
        start_time = self._simulator.get_context().get_time()
        samples = np.arange(1, count_samples(approach.duration, self._hold) + 1)
        steps = np.round(samples / SAMPLE_RATE / TIME_STEP).astype(int)
        follow = self._follow_guarded if self._scene.actions.motion == "guarded" else self._follow
        times, readings, poses = map(
            np.array, zip(*follow(approach, start_time, steps), strict=True)
        )
        self.true_poses.append(poses)
        self.shaft_clearances += [self._shaft_clearance] if self._shafts else []
        self._withdraw()
        self._await_rest()

        position, normal, force = readings.swapaxes(0, 1)
        known = np.ones(position.shape[:2], bool)
        exact = Action(
            start_time + times, position, known, known, normal.any(axis=-1), normal, force
        )
        measured = self._noise.corrupt(exact, self._offsets, self._rng)
        return self._to_robot.log(TouchLog(tuple(map(str, range(self._count))), (measured,)))

    def replace_object(self, body: trimesh.Trimesh) -> DrakeRobot:
        """Return a robot whose object is `body`, with this one's clock, offsets and noise state.

        `body` is at rest in the robot's frame, as `true_mesh` returns it.
        """
        on_table = body.copy().apply_transform(self._to_robot.inverse.matrix)
        robot = DrakeRobot(
            self._scene, on_table, self._noise, hold=self._hold, patience=self._patience
        )
        robot._rng, robot._offsets = self._rng, self._offsets
        robot._set_time(self._simulator.get_context().get_time())
        return robot

    def _set_time(self, time: float) -> None:
        self._simulator.get_mutable_context().SetTime(time)
        self._simulator.Initialize()

    def _follow(self, approach: Approach, start_time: float, sample_steps: np.ndarray) -> _Samples:
        now, window = 0.0, self._noise.force_window
        for time in (sample_steps * TIME_STEP).tolist():
            forces = []
            while now < time - TIME_STEP / 2:
                later = min(now + _COMMAND_PERIOD, time)
                self._command(*approach.at((now + later) / 2))
                first_step = round(max(now, time - window) / TIME_STEP)
                for step in range(first_step, round(later / TIME_STEP)):
                    self._simulator.AdvanceTo(start_time + (step + 1) * TIME_STEP)
                    forces.append(self._get_forces())
                if not forces:
                    self._simulator.AdvanceTo(start_time + later)
                now = later
            reading = self._read(_SLIDING_GAP if forces else _CONTACT_GAP)
            if forces:
                reading[2] = np.mean(forces, axis=0)
            yield time, reading, self._object_pose()

    def _follow_guarded(
        self, approach: Approach, start_time: float, sample_steps: np.ndarray
    ) -> _Samples:
        """Track the targets exactly through free space, then simulate every time step."""
        positions, velocities = approach.at(TIME_STEP * np.arange(sample_steps[-1] + 1))
        first_step = 0
        free_count = self._count_free_segments(positions[[0, *sample_steps]])
        for first_step in sample_steps[:free_count].tolist():
            reading = np.array([positions[first_step], *np.zeros((2, self._count, 3))])
            yield first_step * TIME_STEP, reading, self._object_pose()
        self._set_time(start_time + first_step * TIME_STEP)
        self._place_fingers(positions[first_step], velocities[first_step])

        is_moving, peak_force = (approach.start != approach.end).any(axis=1), 0.0
        last_step = sample_steps[-1]
        for step in range(first_step + 1, last_step + 1):
            self._command(positions[step], velocities[step])
            self._simulator.AdvanceTo(start_time + step * TIME_STEP)
            forces = np.linalg.norm(self._get_forces(), axis=1)
            peak_force = max(peak_force, *forces)
            is_triggered = is_moving & (forces > self._noise.force_threshold)
            if is_triggered.any():
                stop = min(step + round(GUARD_LATENCY / TIME_STEP), last_step)
                positions[stop:, is_triggered] = positions[stop, is_triggered]
                velocities[stop:, is_triggered], is_moving[is_triggered] = 0, False
                if not is_moving.any():
                    last_step = stop + round(_GUARD_HOLD / TIME_STEP)
            if is_triggered.any() or step in sample_steps:
                yield step * TIME_STEP, self._read(), self._object_pose()
            if step == last_step:
                break
        self.peak_forces.append(float(peak_force))

    def _count_free_segments(self, path: np.ndarray) -> int:
        """Return how many leading segments of `path` (n, fingers, 3) are clear of every body."""
        to_object = self._object.EvalPoseInWorld(self._context).inverse()
        points, radius = (to_object @ path.reshape(-1, 3).T).T, self._scene.fingers.radius
        if self._surface.contains(points[: self._count]).any():
            return 0
        distances = surface_distance(self._surface, points).reshape(path.shape[:2])
        lengths = np.linalg.norm(np.diff(path, axis=0), axis=-1).max(axis=1)
        for index, (centres, length) in enumerate(zip(path, lengths, strict=False)):
            to_shafts = [
                shaft.find_nearest(to_object, centre)[0]
                for shaft, centre in zip(self._shafts, centres, strict=False)
            ]
            self._shaft_clearance = min([self._shaft_clearance, *to_shafts])
            to_tips = np.r_[distances[index], centres[:, 2], pdist(centres) / 2] - radius
            if min([*to_tips, *to_shafts]) < length + _FREE_MARGIN:
                return index
        return len(lengths)

    def _await_rest(self) -> None:
        """With drag, as a box on a grippy table would otherwise rock by a degree for ever."""
        plant, thing, still = self._plant, self._object.model_instance(), 0
        for _ in range(round(self._patience / 0.01)):
            twist = plant.GetVelocities(self._context, thing)
            still = still + 1 if np.abs(twist).max() < 0.01 else 0
            if still == 5:
                return
            plant.SetVelocities(self._context, thing, 0.8 * twist)
            self._simulator.AdvanceTo(self._simulator.get_context().get_time() + 0.01)


def count_samples(duration: float, hold: float = HOLD) -> int:
    """Return the number of samples in an action that no guard stops."""
    return round((duration + hold) * SAMPLE_RATE)


def _blend(normals: np.ndarray, pushes: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The one normal that a fingertip reports: the walls', weighted by the load on each."""
    if len(normals) < 2:
        return normals[0] if len(normals) else np.zeros(3)
    total = 1e-12 * normals[0]
    for force, direction in pushes:
        total += (force @ direction) * normals[np.argmax(normals @ direction)]
    return total / np.linalg.norm(total)


def _apexes(hull: trimesh.Trimesh) -> np.ndarray:
    """Points that split in three each lone triangle that the hull, centred, can stand on.

    Drake puts one force on each triangle of a patch, and one force resists no spin or tilt.
    """
    flush = hull.face_adjacency[hull.face_adjacency_angles < _FLUSH]
    sides = np.cross(hull.triangles, np.roll(hull.triangles, -1, axis=1))
    stable = (np.einsum("fkx,fx->fk", sides, hull.face_normals) > 0).all(axis=1)
    stable[flush] = False
    return (hull.triangles_center + _TABLE_SINKING / 10 * hull.face_normals)[stable]


def _modulus(hull: trimesh.Trimesh, mass: float) -> float:
    base = max(hull.area_faces[hull.face_normals[:, 2] < -0.99].sum(), hull.area / 50)
    return 9.81 * mass / base * -hull.bounds[0, 2] / _TABLE_SINKING


def _material(friction: float) -> ProximityProperties:
    properties = ProximityProperties()
    AddContactMaterial(
        properties=properties,
        dissipation=20.0,
        point_stiffness=_CONTACT_STIFFNESS,
        friction=CoulombFriction(friction, friction),
    )
    return properties
