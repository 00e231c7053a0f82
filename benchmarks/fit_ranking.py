"""Fits the ranking's weights by softmax, and scores each conversation with weights fitted on the others.

python benchmarks/fit_ranking.py LOCOMO_FOLDER
"""

import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from recall_data import Question, locomo, recall_at
from recall_quality import Troth

from troth.memory.recall.signals import FITTED

_PULL_TO_ZERO = 1.5


class Case(NamedTuple):
    conversation: str
    question: Question
    refs: list[str]
    signals: Any  # a row for each hit, unweighted
    rest: Any  # what the weights that are not fitted add


def cases_of(name: str, troth: Troth, questions: list[Question]) -> list[Case]:
    cases = []
    for question in questions:
        hits = troth.memory.recall(question.text, 100)
        shares = np.array([[hit.signals.get(signal, 0) for signal in FITTED] for hit in hits])
        rest = np.array([hit.score for hit in hits]) - shares.sum(1)
        cases.append(
            Case(name, question, [troth.ref(hit) for hit in hits], shares / list(FITTED.values()), rest)
        )
    return cases


def fit(cases: list[Case]) -> Any:
    """Newton's method."""
    weights = np.zeros(len(FITTED))
    for step in range(8):
        gradient, curvature = _PULL_TO_ZERO * weights, _PULL_TO_ZERO * np.eye(len(weights))
        for case in cases:
            if (wanted := np.isin(case.refs, list(case.question.evidence))).any():
                scores = case.signals @ weights + case.rest
                chances = np.exp(scores - scores.max())
                chances /= chances.sum()
                centred = case.signals - chances @ case.signals
                gradient -= centred[wanted].mean(0)
                curvature += centred.T * chances @ centred
        weights -= np.linalg.solve(curvature, gradient) * (0.5 if step < 3 else 1)
    return weights


def recall(case: Case, weights: Any) -> list[float]:
    refs = [case.refs[row] for row in np.argsort(-(case.signals @ weights + case.rest), kind="stable")]
    return [recall_at(k, case.question, refs) for k in (5, 10)]


def report(cases: list[Case]) -> None:
    left_out = []
    for name in dict.fromkeys(case.conversation for case in cases):
        weights = fit([case for case in cases if case.conversation != name])
        left_out += [recall(case, weights) for case in cases if case.conversation == name]
    print("recall@5 and @10, each conversation left out of its fit:", np.mean(left_out, 0).round(3))
    print({name: round(float(weight), 2) for name, weight in zip(FITTED, fit(cases), strict=True)})


if __name__ == "__main__":
    conversations = locomo(Path(sys.argv[1]))
    report(
        [case for each in conversations for case in cases_of(each.name, Troth(each.items), each.questions)]
    )
