import pytest

from tactex import InputError
from tactex.experiments import environment, fingerprint
from tactex.experiments.tables import job_for
from tactex.experiments.trial import Trial


@pytest.mark.parametrize(
    "line",
    [
        "import stand_in_kit.part",
        "from stand_in_kit import part",
        "from . import part",
        "from .part import RATE",
        "def late():\n    from stand_in_kit.part import RATE",
    ],
)
def test_every_form_of_import_is_followed(stand_in, line):
    kit = stand_in / "stand_in_kit"
    kit.mkdir()
    (kit / "__init__.py").touch()
    (kit / "main.py").write_text(f"import json, numpy\n{line}\n")

    def after_writing(name, text):
        (kit / name).write_text(text)
        return fingerprint.fingerprint(["stand_in_kit.main"])

    first = after_writing("part.py", "RATE = 1")
    assert after_writing("unused.py", "RATE = 3") == first
    assert after_writing("part.py", "RATE = 2") != first


def test_library_versions_count(stand_in, monkeypatch):
    before = fingerprint.fingerprint(["stand_in"])
    monkeypatch.setattr(environment, "version", lambda name: "0.0")
    assert fingerprint.fingerprint(["stand_in"]) != before


def test_each_method_depends_on_its_own_code_alone():
    paper, default = (
        fingerprint.sources(job_for(Trial(estimator=name, planner=name)).modules)
        for name in ("paper", "default")
    )
    assert {"tactex.contact.cone", "tactex.robots.drake", "tactex.shapes.measures"} <= set(paper)
    assert not [name for name in paper if "default" in name or "plots" in name]
    assert "tactex.planning.default" in default
    assert "tactex.estimation.paper.descent" not in default


def test_an_unknown_module_is_refused():
    with pytest.raises(InputError, match="no module 'tactex.nothing'"):
        fingerprint.fingerprint(["tactex.nothing"])
