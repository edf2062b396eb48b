"""A run as one HTML file that needs no network."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from tactex.experiments.trial import Step
from tactex.plots import as_png, error_curve, replay
from tactex.scene import Scene


def page_html(
    steps: Sequence[Step], scores: pd.DataFrame, scene: Scene, about: dict[str, Any]
) -> str:
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True).render(
        about=about,
        scene=scene,
        shape=steps[-1].estimate.shape,
        notes=steps[-1].estimate.notes,
        scores=scores.to_dict("records"),
        curve=base64.b64encode(as_png(error_curve(scores))).decode(),
        replay=replay(steps, scene.fingers.radius, shaft=scene.shaft).to_html(
            config={"displaylogo": False}, auto_play=False, full_html=False, include_plotlyjs=True
        ),
    )
