"""Fault detection and isolation: which mistake in a log or a scene explains the data.

`features` reduces the log, `symptoms` measures its inconsistency, `hypotheses` lists the causes
with their corrections, and `diagnosis` finds the correction that removes the most inconsistency.
"""

from tactex.estimation.diagnosis.diagnosis import Diagnosis

__all__ = ["Diagnosis"]
