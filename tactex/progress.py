"""A progress bar for work that turns out to be long."""

import sys
from collections.abc import Iterable, Sized

from tqdm import tqdm

_DELAY = 2.0  # seconds before the bar appears


def progress[Item](items: Iterable[Item], unit: str) -> Iterable[Item]:
    """The same items, counted on standard error in a terminal or a notebook."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    if not watched or (isinstance(items, Sized) and len(items) < 2):
        return items
    return tqdm(items, unit=f" {unit}", delay=_DELAY, leave=False)
