import re
from inspect import signature
from pathlib import Path

import pytest

from tactex import Approach, Estimate, Explorer
from tactex.estimation.primitives import Primitive

PAGE = Path(__file__).parents[2] / "book" / "reference" / "api.md"


@pytest.mark.parametrize("cls", [Explorer, Approach, Estimate, Primitive])
def test_tables_list_every_parameter_and_member(cls):
    section = PAGE.read_text(encoding="utf-8").split(f"# {cls.__name__}\n")[1].split("\n#")[0]
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"^\| (`.*?) \|", section, re.M))))
    names = {*signature(cls).parameters, *vars(cls)} - {"seen_through"}  # internal
    assert {name for name in names if not name.startswith("_")} <= documented
