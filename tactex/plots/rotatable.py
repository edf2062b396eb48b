"""Plotly pictures, which turn under the mouse in a notebook and on a static page."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import plotly.graph_objects as go
import trimesh

from tactex.estimation.estimate import Estimate
from tactex.plots import geometry
from tactex.plots.geometry import MM, UNCERTAINTY_TICKS
from tactex.plots.style import ACCENT, CONTACT, ESTIMATE, FINGER, TRUTH, UNCERTAINTY
from tactex.scene import Shaft
from tactex.touch_log import Action, TouchLog

_ALTERNATIVES_SHOWN = 4
_FRAMES_AN_APPROACH = 8
_SHAFT_LENGTH = 0.2  # metres; the axes clip it
_PLAY = {"frame": {"duration": 130, "redraw": True}, "mode": "immediate"}
_JUMP = {"frame": {"duration": 0, "redraw": True}, "mode": "immediate"}
_MATT = {"ambient": 0.7, "diffuse": 0.45, "specular": 0.0, "fresnel": 0.0, "facenormalsepsilon": 0}


class ReplayStep(Protocol):
    """The state after one action, such as a trial's `Step`."""

    @property
    def log(self) -> TouchLog: ...
    @property
    def estimate(self) -> Estimate: ...
    @property
    def truth(self) -> trimesh.Trimesh: ...


def view(
    estimate: Estimate,
    truth: trimesh.Trimesh | None = None,
    log: TouchLog | None = None,
    finger_radius: float = 0.0,
) -> go.Figure:
    """The estimate coloured by uncertainty, with the truth and the touched points if given."""
    traces = _knowledge(estimate, log or TouchLog(), finger_radius)
    meshes = [estimate.mesh()]
    if truth is not None:
        traces.append(_lines(geometry.creases(truth), "truth", TRUTH, 5))
        meshes.append(truth)
    return go.Figure(traces, _layout(geometry.stage(meshes, margin=0.2)))


def replay(
    steps: Sequence[ReplayStep],
    finger_radius: float,
    autoplay: bool = False,
    shaft: Shaft | None = None,
) -> go.Figure:
    """A simulated exploration, with a slider over its actions and a button that plays them.

    `shaft` is the scene's, to draw it with each fingertip.
    """
    finger = trimesh.creation.icosphere(2, finger_radius)
    if shaft and shaft.radius:
        top = _SHAFT_LENGTH * trimesh.unitize(shaft.axis)
        finger += trimesh.creation.cylinder(shaft.radius, sections=12, segment=[0 * top, top])
    frames, results = [], []
    for number, step in enumerate(steps, 1):
        action = step.log.actions[-1]
        truth = _lines(geometry.creases(step.truth), "truth (simulated)", TRUTH, 5)
        samples = np.linspace(0, len(action.time) - 1, _FRAMES_AN_APPROACH).astype(int)
        moving = [_fingers(action, sample, finger) for sample in samples]
        # Fingers come first among the traces, so that a frame of motion need hold nothing else.
        known = _knowledge(step.estimate, step.log, finger_radius)
        results.append([*moving[-1], truth, *known])
        if number == 1:
            moving[0] += [truth, *(type(trace)(visible=False) for trace in known)]
        frames += [go.Frame(data=data, name=f"{number}.{at}") for at, data in enumerate(moving)]
        frames.append(go.Frame(data=results[-1], name=str(number)))
        frames += [go.Frame(data=[], name=f"{number}.rest{at}") for at in range(4)]
    limits = geometry.stage([step.truth for step in steps], margin=0.1)
    limits += 2 * MM * finger_radius * np.array([[-1, 1], [-1, 1], [0, 1]])  # room for the fingers
    layout = _layout(limits)
    stops = [
        {"label": str(number), "method": "animate", "args": [[str(number)], _JUMP]}
        for number in range(1, len(steps) + 1)
    ]
    slider = {"steps": stops, "active": len(steps) - 1, "x": 0.22, "len": 0.75, "y": 0.04}
    play = {"label": "▶ Play", "method": "animate", "args": [None, _PLAY]}
    layout.update(
        sliders=[slider | {"currentvalue": {"prefix": "after action "}, "pad": {"b": 20}}],
        updatemenus=[{"type": "buttons", "buttons": [play], "x": 0, "y": -0.02, "xanchor": "left"}],
        meta={"autoplay": _PLAY if autoplay else None},
    )
    return go.Figure(results[-1], layout, frames)


def _knowledge(estimate: Estimate, log: TouchLog, finger_radius: float) -> list[Any]:
    vertices, faces, shade = geometry.coloured_surface(estimate)
    surface = _solid(vertices, faces, "estimate", ESTIMATE).update(flatshading=True)
    if shade is not None:
        ticks = np.log10(UNCERTAINTY_TICKS)
        bar = {"tickvals": ticks, "ticktext": UNCERTAINTY_TICKS, "len": 0.55, "thickness": 10}
        bar |= {"title": {"text": "uncertainty (mm)", "side": "right"}, "x": 1, "xanchor": "right"}
        surface.update(intensity=shade.astype(np.float32), cmin=ticks[0], cmax=ticks[-1])
        surface.update(colorscale=UNCERTAINTY, colorbar=bar, color=None)
    others = estimate.alternatives[:_ALTERNATIVES_SHOWN]
    outlines = geometry.creases(*map(geometry.outer_surface, others))
    touched = go.Scatter3d(
        **_xyz(geometry.touched_points(estimate, log, finger_radius)),
        name="touched",
        mode="markers",
        marker={"color": CONTACT, "size": 4, "line": {"color": "white", "width": 1}},
        visible=True,
    )
    possible = _lines(outlines, "also possible", ACCENT, 1.5).update(showlegend=bool(others))
    return [surface, possible, touched.update(showlegend=log.has_contact)]


def _fingers(action: Action, sample: int, finger: trimesh.Trimesh) -> list[Any]:
    centres = action.position[sample, action.present[sample]]
    vertices = np.concatenate([finger.vertices + centre for centre in centres])
    faces = np.concatenate([finger.faces + n * len(finger.vertices) for n in range(len(centres))])
    paths = geometry.broken_line(action.position[: sample + 1].swapaxes(0, 1))
    return [
        _solid(MM * vertices, faces, "fingers", FINGER),
        _lines(paths, "paths", FINGER, 3).update(showlegend=False),
    ]


def _xyz(points: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip("xyz", np.asarray(points, np.float32).T, strict=True))


def _solid(vertices: np.ndarray, faces: np.ndarray, name: str, colour: str) -> go.Mesh3d:
    corners = dict(zip("ijk", np.asarray(faces).T, strict=True))
    solid = go.Mesh3d(**_xyz(vertices), **corners, name=name, color=colour, lighting=_MATT)
    return solid.update(hoverinfo="skip", showlegend=True, visible=True)


def _lines(points: np.ndarray, name: str, colour: str, width: float) -> go.Scatter3d:
    line = {"color": colour, "width": width}
    return go.Scatter3d(
        **_xyz(points), name=name, mode="lines", line=line, hoverinfo="skip", visible=True
    )


def _layout(limits: np.ndarray) -> go.Layout:
    scene: dict[str, Any] = {
        f"{name}axis": {
            "range": list(ends),
            "title": f"{name} (mm)",
            "nticks": 5,
            "zeroline": False,
        }
        for name, ends in zip("xyz", limits, strict=True)
    }
    scene["zaxis"] |= {"showbackground": True, "backgroundcolor": "#F1EEE8"}  # the table
    lengths = np.ptp(limits, axis=1)
    scene["aspectratio"] = dict(zip("xyz", lengths / lengths.max(), strict=True))
    scene["camera"] = {"eye": {"x": 0.55, "y": -1.45, "z": 0.6}, "center": {"z": -0.2}}
    return go.Layout(
        scene=scene,
        template="none",
        height=520,
        margin={"l": 0, "r": 0, "t": 0, "b": 20},
        legend={
            "orientation": "h",
            "x": 0,
            "y": 0.96,
            "yanchor": "top",
            "bgcolor": "rgba(0,0,0,0)",
        },
        uirevision="keep the reader's camera",
    )
