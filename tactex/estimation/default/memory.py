"""Earlier touches, held fixed: they keep the graph's size bounded, and survive a relocation.

In a graph they are contacts at pose 0, made by an extra finger whose offset is vertical. The step
from pose 0 to pose 1 has a wide prior, so the solver can still slide, turn and lift them together.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tactex.estimation.default.graph import Graph
from tactex.estimation.default.keyframes import (
    Contacts,
    FreeSamples,
    Keyframes,
    concatenate,
    select_rows,
)
from tactex.estimation.default.surface.observations import Observations
from tactex.poses import SE3

_MEMORY_FINGER = -1
_FREE_CELL = 4e-3  # metres; a memory keeps one free sample in each cell of this size


class Memory(NamedTuple):
    centres: Observations  # of the fingertips in contact
    free: FreeSamples

    @classmethod
    def from_graph(cls, graph: Graph, pose_count: int | None = None) -> Memory:
        """Return, in the body frame, what was sensed at the first `pose_count` poses, or at all."""
        contacts, free, limit = (
            graph.keyframes.contacts,
            graph.get_free_samples(),
            pose_count or np.inf,
        )
        centres = select_rows(
            graph.get_observations(), contacts.pose[~contacts.is_inferred] < limit
        )
        return cls(centres, select_rows(free, free.pose < limit))

    def transform(self, motion: SE3) -> Memory:
        centres = self.centres._replace(
            point=motion @ self.centres.point, normal=motion.rotation() @ self.centres.normal
        )
        return Memory(centres, self.free._replace(centre=motion @ self.free.centre))


def attach_memory(graph: Graph, memory: Memory, sigma: float) -> Graph:
    """Add `memory`, which is in the body frame and may be misplaced by `sigma` metres."""
    config, memory = graph.config, memory.transform(graph.compute_poses(0))
    centres, _ = memory.centres.merge_neighbours(
        config.merge_distance * graph.base[2], config.max_observation_count
    )
    keyframes = prepend_memory(graph.keyframes, memory._replace(centres=centres), sigma)
    label = np.append(np.full(len(centres.point), -1), graph.label)
    return replace(graph, keyframes=keyframes, label=label).linearise().refine().refine()


def prepend_memory(keyframes: Keyframes, memory: Memory, sigma: float) -> Keyframes:
    """Put `memory`, which is in the world frame, at pose 0."""
    centres, free = memory
    count = len(centres.point)
    contacts = Contacts(
        pose=np.zeros(count, int),
        finger=np.full(count, _MEMORY_FINGER),
        is_first=np.diff(centres.touch_index, prepend=-1) != 0,
        is_inferred=np.zeros(count, bool),
        is_unoriented=np.zeros(count, bool),
        centre=centres.point,
        normal=centres.normal,
        position_sigma=centres.position_sigma,
        normal_sigma=centres.normal_sigma,
        advance_sigma=np.full(count, np.inf),
        turn_sigma=np.full((count, 3), np.inf),
    )
    free = select_rows(
        free, np.unique(np.floor(free.centre / _FREE_CELL), axis=0, return_index=True)[1]
    )
    free = free._replace(pose=0 * free.pose, finger=np.full_like(free.finger, _MEMORY_FINGER))
    jump_sigma = keyframes.pushes.jump_sigma.copy()
    jump_sigma[0] = sigma
    return keyframes._replace(
        contacts=concatenate([contacts, keyframes.contacts]),
        pushes=keyframes.pushes._replace(jump_sigma=jump_sigma),
        free=concatenate([free, keyframes.free._replace(pose=keyframes.free.pose.clip(min=1))]),
    )


def freeze_keyframes(graph: Graph, count: int) -> Graph:
    """Turn the first `count` keyframes, which must end an action, into memory."""
    memory, keyframes = Memory.from_graph(graph, count + 1), graph.keyframes
    is_kept = keyframes.contacts.pose > count
    contacts, free = (
        select_rows(keyframes.contacts, is_kept),
        select_rows(keyframes.free, keyframes.free.pose > count),
    )
    keyframes = keyframes._replace(
        action=keyframes.action[count:],
        sample=keyframes.sample[count:],
        contacts=contacts._replace(pose=contacts.pose - count),
        pushes=select_rows(keyframes.pushes, np.s_[count:]),
        free=free._replace(pose=free.pose - count),
    )
    offsets = np.vstack([graph.values["offsets"][:-1], np.zeros(3)])
    values = graph.values | {"poses": graph.values["poses"][count:], "offsets": offsets}
    later = replace(graph, keyframes=keyframes, values=values, label=graph.label[is_kept])
    return attach_memory(
        later, memory, float(np.median(graph.errors.position)) + graph.config.position_floor
    )
