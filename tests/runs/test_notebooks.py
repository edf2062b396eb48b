import nbformat

from tactex.runs.notebooks import run_notebook

LOGGING = """
import logging
logging.getLogger("tornado.general").error("Uncaught exception in ZMQStream callback")
logging.getLogger("mine").error("kept")
"""


def test_the_kernels_own_complaints_stay_out_of_the_output(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(LOGGING)])
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, tmp_path / "in.ipynb")
    run_notebook(tmp_path / "in.ipynb", tmp_path / "out.ipynb", {})
    (cell,) = nbformat.read(tmp_path / "out.ipynb", 4).cells
    assert "".join(output.text for output in cell.outputs) == "kept\n"
