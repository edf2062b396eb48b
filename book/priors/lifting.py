"""A simulated parallel-jaw gripper that tries to lift an object, in Drake."""

import numpy as np
from pydrake.common import MemoryFile
from pydrake.geometry import (
    AddCompliantHydroelasticProperties,
    AddContactMaterial,
    AddRigidHydroelasticProperties,
    Box,
    InMemoryMesh,
    Mesh,
    ProximityProperties,
)
from pydrake.math import RigidTransform, RotationMatrix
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
)
from pydrake.systems.analysis import Simulator
from pydrake.systems.framework import DiagramBuilder

import tactex.robots.drake  # noqa: F401 (it silences a warning about deformable bodies)
from book.priors.grasping import FRICTION, GRIP_FORCE, JAW_SIZE, MASS, OPENING
from tactex.mesh_file import format_obj

LIFT_HEIGHT = 0.1
MIN_LIFTED_HEIGHT = 0.05  # of the object's lowest point at the end, for a success
TIMES = [0.0, 0.5, 1.0, 1.6, 2.0]  # seconds that bound the descent, closing, lift and hold
_TIME_STEP, _COMMAND_PERIOD = 4e-3, 0.02
_MAX_WRIST_FORCE = 15.0  # newtons, so that a jaw that lands on the object stops there


def simulate_lift(mesh, grasp):
    """Return the height of the object's lowest point at the end, and the motion.

    The motion has, for every 20 ms, the time, the object's displacement (4, 4), the height of the
    tips and the opening.
    """
    builder = DiagramBuilder()
    plant, _ = AddMultibodyPlantSceneGraph(builder, _TIME_STEP)
    plant.set_discrete_contact_approximation(DiscreteContactApproximation.kSimilar)
    table, pose = Box(0.6, 0.6, 0.04), RigidTransform([0, 0, -0.02])
    plant.RegisterCollisionGeometry(plant.world_body(), pose, table, "table", _make_material(2e6))
    body, hand = _add_object(plant, mesh), _add_gripper(plant, grasp)
    plant.Finalize()
    simulator = Simulator(builder.Build())
    context = plant.GetMyMutableContextFromRoot(simulator.get_mutable_context())

    start, top = max(mesh.bounds[1, 2], grasp[2]) + 0.005, grasp[2] + LIFT_HEIGHT
    heights, half = [start, grasp[2], grasp[2], top, top], OPENING / 2
    plant.SetPositions(context, hand, [start, half, half])
    times = np.arange(0, TIMES[-1], _COMMAND_PERIOD) + _COMMAND_PERIOD
    index, fraction = np.divmod(np.interp(times, TIMES, range(len(TIMES))), 1)
    phase = index + fraction**2 * (3 - 2 * fraction)  # from rest to rest
    jaw = np.interp(phase, [1, 2], [half, -0.005])
    targets, motion = np.c_[np.interp(phase, range(len(TIMES)), heights), jaw, jaw], []
    for time, *target in zip(times, targets, np.gradient(targets, times, axis=0), strict=True):
        plant.get_desired_state_input_port(hand).FixValue(context, np.concatenate(target))
        simulator.AdvanceTo(time)
        height, *jaws = plant.GetPositions(context, hand)
        motion.append((time, body.EvalPoseInWorld(context).GetAsMatrix4(), height, sum(jaws)))
    return mesh.copy().apply_transform(motion[-1][1]).bounds[0, 2], motion


def _add_object(plant, mesh):
    """Rigid hydroelastic contact uses the triangles themselves, so the hollows are kept."""
    tensor = mesh.moment_inertia * MASS / mesh.mass
    moments = RotationalInertia(*np.diag(tensor), tensor[0, 1], tensor[0, 2], tensor[1, 2])
    inertia = SpatialInertia.MakeFromCentralInertia(MASS, mesh.center_mass, moments)
    body = plant.AddRigidBody("object", plant.AddModelInstance("object"), inertia)
    shape = Mesh(InMemoryMesh(mesh_file=MemoryFile(format_obj(mesh.copy()), ".obj", "object")))
    plant.RegisterCollisionGeometry(body, RigidTransform(), shape, "object", _make_material())
    return body


def _add_gripper(plant, grasp):
    hand = plant.AddModelInstance("gripper")
    plant.set_gravity_enabled(hand, False)

    def add_link(name, parent, gains, axis, max_force, size, centre):
        link = plant.AddRigidBody(name, hand, SpatialInertia.SolidSphereWithMass(0.1, 0.02))
        joint = plant.AddJoint(PrismaticJoint(name, parent, link.body_frame(), axis))
        plant.AddJointActuator(name, joint, max_force).set_controller_gains(gains)
        pose = RigidTransform(centre)
        plant.RegisterCollisionGeometry(link, pose, Box(*size), name, _make_material(1e6))
        return link, joint

    base = plant.AddRigidBody("base", hand, SpatialInertia.Zero())
    pose = RigidTransform(RotationMatrix.MakeZRotation(grasp[3]), [*grasp[:2], 0])
    plant.WeldFrames(plant.world_frame(), base.body_frame(), pose)
    gains, (thickness, width, length) = PdControllerGains(p=3000, d=60), JAW_SIZE
    size, centre = [OPENING + 2 * thickness, width, 0.02], [0, 0, length + 0.01]
    palm, _ = add_link("palm", base.body_frame(), gains, [0, 0, 1], _MAX_WRIST_FORCE, size, centre)
    joints = []
    for sign in (1, -1):
        axis, centre = [sign, 0, 0], [sign * thickness / 2, 0, length / 2]
        _, joint = add_link(
            f"jaw {sign}", palm.body_frame(), gains, axis, GRIP_FORCE, JAW_SIZE, centre
        )
        joints.append(joint)
    plant.AddCouplerConstraint(*joints, 1.0)
    return hand


def _make_material(modulus=None):
    """Return rigid contact properties, or compliant ones with `modulus` in pascals."""
    properties, friction = ProximityProperties(), CoulombFriction(FRICTION, FRICTION)
    AddContactMaterial(properties=properties, dissipation=10.0, friction=friction)
    if modulus:
        AddCompliantHydroelasticProperties(1.0, modulus, properties)
    else:
        AddRigidHydroelasticProperties(1.0, properties)
    return properties
