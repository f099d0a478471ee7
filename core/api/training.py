"""Train boosted trees or a linear model on a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.names import check_among
from ..data.observations import Observations
from ..data.response import read_response
from ..data.values.categories import fold_numbers
from ..data.values.class_codes import with_class_codes
from ..data.values.columns import learn_table, read_groups
from ..models.learners.learning import Learner
from ..models.learners.samples import labelled
from ..models.learners.training import LearnerFit, train_model
from ..runtime.errors import InputError, blame
from ..runtime.task import Task
from .frames import checked_locations, columns_named, own_space, row_count, take_rules
from .options import items_in, refuse_others, take_choice
from .results import log_notes

_AS_CLASSES = {"auto": None, "numbers": False, "classes": True}


def fit_learner(
    data: Any, target: str, features: Sequence[str], xy: Any, crs: Any, options: dict[str, Any]
) -> LearnerFit:
    """Do what ``trainmodel`` does. The locations serve only to keep neighbours in one fold."""
    learner = Learner(
        kind=take_choice(options, "learner", ("boosting", "linear")),
        seed=options.pop("seed", 0),
        prevalence=options.pop("prevalence", None),
        units=options.pop("units", ""),
    )
    validation = take_choice(options, "validation", ("auto", "random", "spatial"))
    holdout = options.pop("holdout", 0.0)
    folds = options.pop("folds", 5)
    task = Task(threads=options.pop("threads", 1))
    with blame("The samples"):
        samples = _read_samples(data, target, features, xy, crs, options)
        refuse_others(options)
        if learner.kind == "linear":  # Trees can split codes apart themselves.
            samples, notes = with_class_codes(samples, features)
            log_notes(notes)
        return train_model(
            samples, learner, holdout=holdout, validation=validation, folds=folds, task=task
        )


def _read_samples(
    data: Any, target: str, features: Sequence[str], xy: Any, crs: Any, options: dict[str, Any]
) -> Observations:
    if target in features:
        raise InputError(f"Column '{target}' would predict itself; take it out of X.")
    rules = take_rules(options)
    categorical = items_in(options.pop("categorical", None))
    check_among(categorical, "categorical", [*features, target], "X")
    as_classes = _AS_CLASSES[take_choice(options, "kind", tuple(_AS_CLASSES))]

    cells = dict(zip(features, columns_named(data, features)))
    table, notes = learn_table(cells, row_count(data), rules, categorical=categorical)
    response = read_response(
        target,
        columns_named(data, [target])[0],
        rules,
        categorical=True if target in categorical else as_classes,
        positive=str(options.pop("positive_class", "")),
    )
    log_notes([*notes, *response.notes])

    groups = None
    if field := options.pop("group_field", None):
        groups, notes = read_groups(field, columns_named(data, [field])[0], "GROUP_FIELD")
        log_notes(notes)
    space = own_space(data, xy, crs)
    samples = labelled(table, response, checked_locations(data, xy, rules, space), space, groups)
    if field := options.pop("fold_field", None):
        folds = fold_numbers(columns_named(data, [field])[0])
        if np.isnan(folds).any():
            raise InputError(f"Column '{field}', the fold_field, has gaps; give every row a fold.")
        samples = replace(samples, folds=folds)
    return samples
