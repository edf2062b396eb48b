"""The Sphinx extension: executed pages, folded solutions, local scripts and downloads."""

import json
import re
import shutil
from importlib.resources import files
from itertools import groupby
from pathlib import Path

import nbformat
import plotly.io

from book.site.downloads import is_solution, portable
from book.site.execution import executed

_PLOTLY = "application/vnd.plotly.v1+json"
_SCRIPTS = {
    "plotly": "package_data/plotly.min.js",
    "sphinx-mathjax-offline": "static/mathjax/tex-svg-full.js",
}
_MATPLOTLIB_OBJECT = re.compile(r"[\[(]?(<Axes|<matplotlib\.|Text\()")
# It waits for the page, which it would starve on a machine with no GPU. Moving the slider
# interrupts it, which Plotly reports as a rejected promise.
_AUTOPLAY = """
const play = () => Plotly.animate('{plot_id}', null, %s).catch(() => {});
if (!matchMedia('(prefers-reduced-motion)').matches)
  document.readyState === 'complete' ? play() : addEventListener('load', play);
"""
_MATHS_AND_PUNCTUATION = re.compile(r'(\(?)(<span class="math [^>]*>)([^<]*)(</span>)([.,:;?)]*)')
_UNIT_SPACE = re.compile(
    r"(<pre.*?</pre>|<script.*?</script>|<span class=.math.*?</span>|<div class=.math.*?</div>"
    r"|<[^>]*>)|(?<=\d)\s(?=(?:[cmµ]?m|m?s|k?Hz|N|kg|rad|px|[MG]B|MPa)\b)",
    re.DOTALL,
)
_INLINE_CODE = re.compile(r'(?<=<span class="pre">)[^<]*')
_DOT_IN_A_NAME = re.compile(r"(?<=[a-z)]\.)(?![a-z]{1,4}$)")
_FILE_AS_ALT = re.compile(r'(?<=<img alt=")[./]*_images/[^"]*')
_EDITIONS = {".ipynb": "Notebook", "-teaching.ipynb": "Notebook without solutions"}


def read_page(text, reuse=False):
    """What MyST-NB renders for a py:percent source."""
    notebook, _ = executed(text, reuse)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        cell.outputs = [output for output in cell.outputs if not _is_plot_residue(output)]
        for output in cell.outputs:
            if figure := output.get("data", {}).get(_PLOTLY):
                output.data = {"text/html": _plotly_html(figure)}
    cells, markdown = [], nbformat.v4.new_markdown_cell
    for solution, group in groupby(notebook.cells, is_solution):
        if solution:
            opening = markdown('<details class="solution"><summary>Solution</summary>')
            group = [opening, *group, markdown("</details>")]
        cells += group
    notebook.cells = cells
    return notebook


def _is_plot_residue(output):
    """The text that a cell shows when its last line happens to return part of a figure."""
    data = output.get("data", {})
    return list(data) == ["text/plain"] and _MATPLOTLIB_OBJECT.match(data["text/plain"])


def _plotly_html(figure):
    options = figure["layout"].get("meta", {}).get("autoplay")
    return plotly.io.to_html(
        figure,
        config={"displaylogo": False, "responsive": True},
        auto_play=False,
        post_script=_AUTOPLAY % json.dumps(options) if options else None,
        include_plotlyjs=False,
        full_html=False,
        validate=False,
    )


def typeset(html):
    """Break lines at a long name's dots, but never before a unit or the full stop after maths."""
    html = _MATHS_AND_PUNCTUATION.sub(r"\2\1\3\5\4", html)
    html = _UNIT_SPACE.sub(lambda match: match[1] or "\N{NO-BREAK SPACE}", html)
    return _INLINE_CODE.sub(lambda name: _DOT_IN_A_NAME.sub("<wbr>", name[0]), html)


def _finish_page(app, name, template, context, doctree):
    scripts = context["script_files"]
    scripts[:] = [script for script in scripts if not _is_thebe(script)]
    if doctree is None:
        return
    context["body"] = _FILE_AS_ALT.sub("A figure", typeset(context["body"]))
    if "plotly-graph-div" in context["body"]:
        app.add_js_file(None, body='window.PlotlyConfig = {MathJaxConfig: "local"};')
        app.add_js_file("plotly.min.js")
    source = Path(app.env.doc2path(name))
    if source.suffix == ".py":
        context["body"] = _offer_downloads(source, Path(app.outdir, name)) + context["body"]


def _is_thebe(script):
    """Jupyter Book always loads Thebe, which fetches a kernel from the network."""
    return "thebe" in f"{script.filename}{script.attributes}".lower()


def _offer_downloads(source, stem):
    text = source.read_text(encoding="utf-8")
    notebook, record = executed(text, reuse=True)
    stem.parent.mkdir(parents=True, exist_ok=True)
    links = ""
    for ending, label in _EDITIONS.items():
        solutions = ending == ".ipynb"
        if solutions or any(map(is_solution, notebook.cells)):
            nbformat.write(portable(text, record["files"], solutions), f"{stem}{ending}")
            links += f'<a download href="{stem.name}{ending}">↓ {label}</a>'
    return f'<nav class="downloads">{links}</nav>'


def _copy_scripts(app, error):
    for package, path in _SCRIPTS.items():
        if not error:
            shutil.copy(files(package) / path, Path(app.outdir, "_static"))


def setup(app):
    app.connect("html-page-context", _finish_page, priority=900)
    app.connect("build-finished", _copy_scripts)
    return {"parallel_read_safe": True}
