"""A touch log in memory: for each action, every finger's readings on one clock."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import takewhile

import numpy as np


@dataclass(frozen=True, eq=False)
class Action:
    """One approach as it was recorded. Nothing here is ever NaN."""

    time: np.ndarray  # (samples,) seconds, increasing
    position: np.ndarray  # (samples, fingers, 3) finger centres
    present: np.ndarray  # (samples, fingers) the position is known
    sensed: np.ndarray  # (samples, fingers) the contact sensor gave a reading
    contact: np.ndarray  # (samples, fingers) that reading was "touching"
    normal: np.ndarray  # (samples, fingers, 3) out of the object; zero where not measured
    force: np.ndarray  # (samples, fingers, 3) on the finger; zero where not measured

    @property
    def has_normal(self) -> np.ndarray:
        return np.any(self.normal, axis=-1)

    @property
    def direction(self) -> np.ndarray:
        """The normal; without one, the force's direction; without either, or contact, zero."""
        vector = np.where(self.has_normal[..., None], self.normal, self.force)
        length = np.linalg.norm(vector, axis=-1, keepdims=True)
        return self.contact[..., None] * vector / np.where(length > 0, length, 1.0)


@dataclass(frozen=True, eq=False)
class TouchLog:
    """Actions in the order they happened. `a + b` appends, matching fingers by label."""

    fingers: tuple[str, ...] = ()  # in sorted order, which is that of `actions.sides`
    actions: tuple[Action, ...] = ()
    notes: tuple[str, ...] = ()  # what `read_log` inferred or left out

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, which: int | slice) -> TouchLog:
        """A log of some of the actions, or of one."""
        chosen = self.actions[which] if isinstance(which, slice) else (self.actions[which],)
        return replace(self, actions=chosen)

    def __add__(self, later: TouchLog) -> TouchLog:
        fingers = sorted_labels([*self.fingers, *later.fingers])
        actions = self._actions_for(fingers) + later._actions_for(fingers)
        return TouchLog(fingers, actions, tuple(dict.fromkeys(self.notes + later.notes)))

    @property
    def has_contact(self) -> bool:
        return any(action.contact.any() for action in self.actions)

    @property
    def trailing_miss_count(self) -> int:
        """How many of the last actions, in a row, have no contact."""
        misses = takewhile(lambda action: not action.contact.any(), reversed(self.actions))
        return sum(1 for _ in misses)

    def __repr__(self) -> str:
        touching = sum(int(action.contact.sum()) for action in self.actions)
        return f"<TouchLog: {len(self)} actions, fingers {self.fingers}, {touching} contacts>"

    def _repr_png_(self) -> bytes:
        from tactex.plots import as_png, draw_log

        return as_png(draw_log(self))

    def _actions_for(self, fingers: tuple[str, ...]) -> tuple[Action, ...]:
        if fingers == self.fingers:
            return self.actions
        columns = [fingers.index(label) for label in self.fingers]

        def widen(values: np.ndarray) -> np.ndarray:
            wide = np.zeros((len(values), len(fingers), *values.shape[2:]), values.dtype)
            wide[:, columns] = values
            return wide

        per_finger = [field.name for field in fields(Action) if field.name != "time"]
        return tuple(
            replace(action, **{name: widen(getattr(action, name)) for name in per_finger})
            for action in self.actions
        )


def sorted_labels(labels: Sequence[str]) -> tuple[str, ...]:
    """Distinct labels in order; by value if all are whole numbers, so that 2 precedes 10."""
    distinct = sorted(set(labels))
    if all(label.removeprefix("-").isdecimal() for label in distinct):
        distinct.sort(key=float)
    return tuple(distinct)
