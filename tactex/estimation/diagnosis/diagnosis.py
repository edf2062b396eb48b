"""Find the hypothesis whose correction removes the most inconsistency, and act on it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tactex.errors import InputError
from tactex.estimation.diagnosis.features import Features, FingerRecord
from tactex.estimation.diagnosis.hypotheses import HYPOTHESES, Hypothesis, Response
from tactex.estimation.diagnosis.symptoms import Evidence
from tactex.estimation.estimate import Estimate, Status
from tactex.scene import Scene
from tactex.touch_log import Action, TouchLog

WINDOW = 48  # actions that are tested together, which bounds the cost of an update
_DETECTION_SCORE = 10.0  # nats that a hypothesis must gain to be named
_POOR_FIT_SCORE = 6.0  # the same, once a poor fit has shown that something is wrong
_REFUSAL_SCORE = 14.0  # and to stop the fit
_FINGER_COST = 1.0  # nats, for blaming one finger of several
_INTERVAL_COST = 6.0  # nats, for blaming only some consecutive actions
_MAX_LISTED = 4  # actions in a message


@dataclass(frozen=True, eq=False)
class Finding:
    hypothesis: Hypothesis
    score: float  # nats
    value: float | str
    has_force: bool
    actions: frozenset[int]
    fingers: frozenset[str]

    def format_message(self, scene: Scene) -> str:
        numbers = [str(index + 1) for index in sorted(self.actions)]
        is_range = len(numbers) > _MAX_LISTED
        actions = f"{numbers[0]} to {numbers[-1]}" if is_range else ", ".join(numbers)
        fingers = ", ".join(map(repr, sorted(self.fingers)))
        cause = self.hypothesis.message.format(
            value=self.value, scene=scene, vectors="forces" if self.has_force else "normals"
        )
        return (
            f"Action{'s' * (len(numbers) > 1)} {actions}, "
            f"finger{'s' * (len(self.fingers) > 1)} {fingers}: "
            f"{'possibly ' * (self.score <= _DETECTION_SCORE)}{cause}"
        )


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """A function of the actions seen, however they were split among calls to `extend`."""

    scene: Scene
    log: TouchLog = TouchLog()  # repaired, for the estimator
    _rows: tuple[Features, ...] = ()  # of the last `WINDOW` actions
    _lowest: float = np.inf  # height of a fingertip's centre in the whole log
    _settled: tuple[Finding, ...] = ()  # repairs, and the findings of each complete window
    _latest: tuple[Finding, ...] = ()  # of the last `WINDOW` actions

    def extend(self, later: TouchLog) -> Diagnosis:
        """Append actions in the table's frame. Raises `InputError` if they cannot be fitted."""
        state, actions, count = self, [], len(self.log) + len(later)
        for index, action in enumerate(later.actions, len(self.log)):
            state, action = state._append(index, action, later.fingers)
            actions.append(action)
            is_complete = (index + 1) % WINDOW == 0
            if is_complete or index + 1 == count:
                state = replace(state, _latest=state._test_window())
            if is_complete:
                state = replace(state, _settled=_merge(state._settled + state._latest))
        return replace(state, log=self.log + replace(later, actions=tuple(actions)))

    def review(self, estimate: Estimate) -> Estimate:
        """Return `estimate` of `self.log`, with its status, bound and notes corrected."""
        if not self._rows:
            return estimate
        evidence, findings = self._collect_evidence(estimate), _merge(self._settled + self._latest)
        # A faulty log explains any odd estimate, so the estimator's own explanations are dropped.
        faults = tuple(each for each in findings if not each.hypothesis.repair)
        if not faults and estimate.status == Status.POOR_FIT:
            suspects = _find_causes(self._collect_evidence(), _POOR_FIT_SCORE)
            findings += tuple(each for each in suspects[:1] if not each.hypothesis.repair)
        findings = faults or _merge((*findings, *_find_causes(evidence)))
        status, misfit = estimate.status, estimate.misfit
        for finding in findings:
            if finding.hypothesis.response == Response.WIDEN:
                misfit += float(finding.value)
            elif finding.hypothesis.response != Response.REPAIR:
                status = status if status in (Status.LOST, Status.NO_CONTACT) else Status.POOR_FIT
                misfit = max(misfit, float(evidence.bounds[0]))
        notes = tuple(finding.format_message(self.scene) for finding in findings)
        notes += () if faults else estimate.notes
        return (
            replace(estimate, status=status, misfit=misfit, notes=notes) if findings else estimate
        )

    def _append(
        self, index: int, action: Action, fingers: tuple[str, ...]
    ) -> tuple[Diagnosis, Action]:
        """Take in one action, and repair it for as long as a repair is the best hypothesis."""
        rows = tuple(
            FingerRecord.from_action(action, finger).compute_features(index, label)
            for finger, label in enumerate(fingers)
            if action.present[:, finger].any()
        )
        state = replace(
            self,
            _rows=(*(row for row in self._rows if row.action > index - WINDOW), *rows),
            _lowest=min([self._lowest, *(row.lowest for row in rows)]),
        )
        if not rows:
            return state, action
        evidence = state._collect_evidence()
        is_new = evidence.rows.action == index
        if any(each.repair and each.symptom(evidence)[is_new].any() for each in HYPOTHESES):
            for finding in _find_causes(evidence):
                repair, key = finding.hypothesis.repair, finding.hypothesis
                is_done = any(
                    each.hypothesis is key and index in each.actions for each in self._settled
                )
                if repair and index in finding.actions and not is_done:
                    settled = replace(self, _settled=_merge((*self._settled, finding)))
                    return settled._append(index, repair(action, finding.value), fingers)
        return state, action

    def _test_window(self) -> tuple[Finding, ...]:
        findings = _find_causes(self._collect_evidence()) if self._rows else []
        for finding in findings[:1]:
            if finding.hypothesis.response == Response.REFUSE and finding.score > _REFUSAL_SCORE:
                raise InputError(finding.format_message(self.scene))
        return tuple(finding for finding in findings if not finding.hypothesis.repair)

    def _collect_evidence(self, estimate: Estimate | None = None) -> Evidence:
        rows = Features(*map(np.array, zip(*self._rows, strict=True)))
        return Evidence(self.scene, rows, self._lowest - self.scene.fingers.radius, estimate)


def _merge(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Keep the last finding of each hypothesis, with the actions and fingers of all."""
    merged: dict[Hypothesis, Finding] = {}
    for new in findings:
        old = merged.get(new.hypothesis, new)
        actions, fingers = old.actions | new.actions, old.fingers | new.fingers
        merged[new.hypothesis] = replace(new, actions=actions, fingers=fingers)
    return tuple(merged[each] for each in HYPOTHESES if each in merged)


def _find_causes(evidence: Evidence, threshold: float = _DETECTION_SCORE) -> list[Finding]:
    """Return the best hypothesis, then the best for what its correction leaves, and so on."""
    findings: list[Finding] = []
    while True:
        candidates = (
            candidate
            for hypothesis in HYPOTHESES
            if all(hypothesis is not finding.hypothesis for finding in findings)
            for candidate in _test_hypothesis(hypothesis, evidence, threshold)
        )
        best = max(candidates, key=lambda candidate: candidate[0].score, default=None)
        if best is None:
            return findings
        findings.append(best[0])
        evidence = best[1].edit_rows(penalty=evidence.rows.penalty)


def _test_hypothesis(
    hypothesis: Hypothesis, evidence: Evidence, threshold: float
) -> Iterator[tuple[Finding, Evidence]]:
    """Yield each correction that passes, for all fingers or one, with the corrected evidence."""
    rows, symptom = evidence.rows, evidence.costs.get(hypothesis.symptom)
    if symptom is None or symptom.sum() < threshold / 2:
        return
    scopes = [rows.finger == label for label in np.unique(rows.finger)]
    for scope in [np.any(scopes, axis=0), *scopes * (len(scopes) > 1)]:
        if symptom[scope].sum() < threshold / 2:
            continue
        for part, value, cost in hypothesis.correct(replace(evidence, rows=rows.select(scope))):
            corrected = replace(part, rows=rows.assign(scope, part.rows))
            gain = evidence.total_cost - corrected.total_cost
            is_inside, score = _select_interval(gain)
            score -= float(cost) + _FINGER_COST * (not scope.all())
            blamed = scope & is_inside & (gain > 0)
            if score > threshold and blamed.any():
                names = (frozenset(each[blamed].tolist()) for each in (rows.action, rows.finger))
                finding = Finding(hypothesis, score, value, rows.has_force[blamed].any(), *names)
                kept = rows.assign(is_inside, corrected.rows.select(is_inside))
                yield finding, replace(corrected, rows=kept)


def _select_interval(gain: np.ndarray) -> tuple[np.ndarray, float]:
    """Return (n,) all rows or the best run of them (Page's CUSUM test), and their net gain."""
    total, index = np.append(0.0, gain.cumsum()), np.arange(len(gain))
    stop = (total - np.minimum.accumulate(total)).argmax()
    start = total[: stop + 1].argmin()
    score = total[stop] - total[start] - _INTERVAL_COST
    if score <= total[-1]:
        return index >= 0, float(total[-1])
    return (index >= start) & (index < stop), float(score)
