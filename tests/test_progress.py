import sys

import pytest

from tactex import progress


@pytest.mark.parametrize(
    ("terminal", "count", "shown"), [(True, 3, True), (True, 1, False), (False, 3, False)]
)
def test_long_work_is_counted_only_where_someone_watches(
    capsys, monkeypatch, terminal, count, shown
):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert list(progress.progress(range(count), "actions")) == list(range(count))
    assert (f"0/{count}" in capsys.readouterr().err) == shown
