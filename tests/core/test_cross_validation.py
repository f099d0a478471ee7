from dataclasses import replace

import numpy as np
import pytest
from datasets import monitors

from mixatlas.core.runtime.task import Task
from mixatlas.core.validation.cross_validation import cross_validate


class Mean:
    def fit(self, observations, task):
        task.at(0.5)
        return observations.measurements.values.mean()


@pytest.mark.parametrize("threads", [1, 3])
def test_each_fold_is_assessed_by_a_model_of_the_others(threads):
    values, folds, steps = np.arange(12.0) ** 2, np.tile([7, -2, 3], 4), []
    data = replace(monitors(np.zeros((12, 2)), {"v": values}), folds=folds)
    results = cross_validate(
        Mean(),
        data,
        lambda mean, held: (mean, *set(folds[held])),
        Task(steps.append, None, threads),
    )
    assert results == [(pytest.approx(values[folds != f].mean()), f) for f in (-2, 3, 7)]
    assert steps == sorted(steps)
    assert steps[-1] == 1
