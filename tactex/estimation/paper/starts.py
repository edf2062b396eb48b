"""Where a descent begins: the first guess, the last fit, and a simulated trajectory."""

import jax
import numpy as np
from scipy.spatial.transform import Rotation

from tactex.contact.physics import Physics, State
from tactex.contact.rollout import Fingers, advance
from tactex.contact.violation import Samples
from tactex.errors import unknown_name
from tactex.estimation.paper.loss import Guess
from tactex.scene import Scene
from tactex.shapes import Cuboid, Polytope, Shape

POLYTOPE_VERTICES = 20
_PLACEMENT_RADIUS = 0.02
_GUESS_RADIUS = 0.01
_REACH = 0.06  # metres between guess and touches beyond which the guess is abandoned
_OUT_OF_THE_WAY = (0.0, 0.0, 10.0)
_advance = jax.jit(advance)


def first_guess(scene: Scene, shape: str | Shape, rng: np.random.Generator) -> Guess:
    """The paper's: a small object at rest within 2 cm of the centre."""
    turn, bearing = rng.uniform(-np.pi, np.pi, 2)
    away = _PLACEMENT_RADIUS * np.sqrt(rng.random()) * np.array([np.cos(bearing), np.sin(bearing)])
    if not isinstance(shape, str):
        body = jax.tree.map(lambda leaf: np.asarray(leaf, float), shape)
    elif shape == "cuboid":
        body = Cuboid(jax.device_put(rng.uniform(0.005, 0.015, 3)))
    elif shape in ("auto", "polytope"):
        body = _points_on_sphere(rng)
    else:
        raise unknown_name("shape for the paper's method", shape, ("cuboid", "polytope"))
    wxyz = Rotation.from_euler("z", turn).as_quat(scalar_first=True)
    return resting(body, wxyz, scene.actions.centre + away)


def resting(shape: Shape, wxyz: np.ndarray, xy: np.ndarray) -> Guess:
    """`shape` touching the table, with one state."""
    height = -np.min(np.asarray(shape.vertices)[:, 2])
    return Guess(shape, State.at_rest(np.array([[*wxyz, *xy, height]])))


def within_reach(guess: Guess, samples: Samples, scene: Scene) -> Guess:
    """Move a first guess to the touches, if they show that the object is somewhere else."""
    behind = samples.position - (scene.fingers.radius + _GUESS_RADIUS) * samples.normal
    if not samples.contact.any():
        return guess
    middle, pose = np.median(behind[samples.contact][:, :2], axis=0), guess.poses[0]
    if np.linalg.norm(middle - pose[4:6]) < _REACH:
        return guess
    return resting(guess.shape, pose[:4], middle)


def held(guess: Guess, samples: Samples) -> Guess:
    """Extend the trajectory over new samples, with the object at rest where it last was."""
    new = len(samples.step) + 1 - len(guess.poses)
    return Guess(
        guess.shape, _join(guess.states, State.at_rest(np.tile(guess.poses[-1], (new, 1))))
    )


def simulated(first: Guess, previous: Guess, samples: Samples, scene: Scene) -> Guess:
    """The `first` shape, set where the `previous` fit began and pushed by the recorded fingers."""
    shape, state = resting(first.shape, first.poses[0, :4], previous.poses[0, 4:6])
    physics, states = Physics.of(scene, shape), [state]
    positions = np.where(samples.present[..., None], samples.position, _OUT_OF_THE_WAY)
    for step, from_rest, position, velocity in zip(
        samples.step, samples.from_rest, positions[:, None], samples.velocity[:, None], strict=True
    ):
        if from_rest:
            state = State.at_rest(Guess(shape, state).poses)
        fingers, target = Fingers(position - step * velocity, velocity), Fingers(position, velocity)
        state, _ = _advance(shape, state, fingers, target, step, physics)
        states.append(state)
    return Guess(shape, _join(*states))


def _join(*pieces: State) -> State:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *pieces)


def _points_on_sphere(rng: np.random.Generator) -> Polytope:
    """Random points on a 1 cm sphere, three of which stand on the table around the centre."""
    points = rng.normal(size=(POLYTOPE_VERTICES, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points[:, 2] = np.where(points[:, 2] < -0.5, -points[:, 2], points[:, 2])
    turns = 2 * np.pi * np.arange(3) / 3
    points[:3] = np.column_stack([0.8 * np.cos(turns), 0.8 * np.sin(turns), np.full(3, -0.6)])
    return Polytope(jax.device_put(_GUESS_RADIUS * points))
