"""The faults of a simulated touch sensor."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tactex.touch_log import Action


@dataclass(frozen=True)
class SensorNoise:
    position_offset: float = 0.0  # length of each finger's constant error, metres
    position_noise: float = 0.0  # per sample and axis, metres
    normal_noise: float = 0.0  # per sample and tangent axis, radians
    force_threshold: float = 0.0  # lighter touches are missed, newtons
    false_contact_rate: float = 0.0  # per sample
    output: Literal["normal", "force", "flag"] = "normal"  # what accompanies the contact flag
    force_noise: float = 0.0  # per sample and axis, newtons
    force_window: float = 0.0  # seconds over which a compliant finger averages its force

    def draw_offsets(self, fingers: int, rng: np.random.Generator) -> np.ndarray:
        return self.position_offset * _unit(rng.normal(size=(fingers, 3)))

    def corrupt(self, exact: Action, offsets: np.ndarray, rng: np.random.Generator) -> Action:
        """Return what the sensor reports of an exact recording. A force includes friction."""
        vectors, load = exact.position.shape, np.linalg.norm(exact.force, axis=-1)
        is_touching = exact.contact if self.output == "normal" else load > 0
        is_detected = is_touching & (load >= self.force_threshold)
        is_false = ~is_detected & (rng.random(is_detected.shape) < self.false_contact_rate)
        tilt = self.normal_noise * rng.normal(size=vectors)
        tilt -= exact.normal * np.sum(tilt * exact.normal, axis=-1, keepdims=True)
        is_exact = (is_detected & exact.contact)[..., None]
        normal = np.where(is_exact, exact.normal + tilt, rng.normal(size=vectors))
        position = exact.position + offsets + self.position_noise * rng.normal(size=vectors)
        contact, force = is_detected | is_false, np.zeros(vectors)
        has_normal = contact[..., None] & (self.output == "normal")
        if self.output == "force":
            force = exact.force + self.force_noise * rng.normal(size=vectors)
        normal = np.where(has_normal, _unit(normal), 0.0)
        return replace(exact, position=position, contact=contact, normal=normal, force=force)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
