import re
import subprocess
import sys

import pytest

import tactex
from book.site import execution
from book.site.downloads import portable
from book.site.extension import typeset

PAGE = """# %% [markdown]
# # Title

# %%
from book import SECRET
print(SECRET)

# %% [markdown] tags=["solution"]
# Because.

# %% tags=["solution"]
print("the answer")
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A checkout of one helper, which the page's kernel finds first."""
    (tmp_path / "book").mkdir()
    (tmp_path / "book" / "__init__.py").write_text("SECRET = 'first'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(execution, "ROOT", tmp_path)
    monkeypatch.setattr("book.site.downloads.ROOT", tmp_path)
    monkeypatch.setattr(execution, "_CACHE", tmp_path / "cache")
    monkeypatch.setattr(execution, "_inputs", execution._inputs.__wrapped__)
    return tmp_path


def test_a_page_runs_again_when_a_helper_changes_but_not_for_its_prose(root):
    _, first = execution.executed(PAGE)
    assert first["files"] == ["book/__init__.py"]
    assert execution.executed(PAGE.replace("Title", "Another"))[1] == first
    (root / "book" / "__init__.py").write_text("SECRET = 'second'")
    assert execution.executed(PAGE)[0].cells[1].outputs[0].text == "second\n"


@pytest.mark.parametrize(
    ("solutions", "printed"), [(True, "first\nthe answer\n"), (False, "first\n")]
)
def test_a_download_carries_its_helpers(root, solutions, printed):
    notebook = portable(PAGE, ["book/__init__.py"], solutions)
    (root / "book" / "__init__.py").unlink()
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    assert subprocess.check_output([sys.executable, "-I", "-c", code], text=True) == printed
    assert ("Because." in str(notebook)) == solutions


def test_a_download_keeps_no_markup_that_needs_the_site():
    text = "{cite:t}`gordon2025active` [plan](../cem.py#rounds) [it](https://a.b/c.py)"
    (cell,) = portable(f"# %% [markdown]\n# {text}", []).cells
    assert cell.source == "Gordon et al. (2025) plan [it](https://a.b/c.py)"


def test_the_api_page_has_every_public_name():
    page = (execution.ROOT / "book" / "reference" / "api.md").read_text(encoding="utf-8")
    assert set(tactex.__all__) <= set(re.findall(r":: tactex\.(\w+)", page))


def test_typesetting_changes_where_prose_breaks_and_leaves_code_and_maths_alone():
    assert typeset("<p>2\ncm and 3 more</p>") == "<p>2\N{NO-BREAK SPACE}cm and 3 more</p>"
    assert typeset('<span class="pre">object.table_friction</span>').count(".<wbr>table") == 1
    kept = r'<pre>2 cm</pre><i title="2 cm"></i><span class="math x">\(2 m\)</span>'
    kept += '<span class="pre">scene.toml</span><span class="pre">0.5</span>'
    assert typeset(kept) == kept
