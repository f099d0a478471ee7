"""The ``exposurehistory`` algorithm."""

from __future__ import annotations

from collections import Counter
from typing import Any

from .. import compat
from ..framework import Algorithm, Declare, Run


class ExposureHistory(Algorithm):
    NAME = "exposurehistory"
    TITLE = "Exposure over address histories"
    GROUP = "predict"
    TAGS = (
        "cohort",
        "residential history",
        "moves",
        "time-weighted",
        "follow-up",
        "addresses",
        "air quality",
        "air pollution",
        "epidemiology",
        "pregnancy",
        "long-term exposure",
    )
    HELP = (
        "Turns a row per address into a row per subject, with their mean exposure over time.",
        "The longer a subject lived at an address, the more it counts, and each of the model's "
        "periods has its own prediction. The standard error allows for nearby addresses and "
        "periods having similar errors.",
        "Addresses that overlap share that time equally. An address without an end date lasts "
        "until the next one starts, or else until follow-up or the model's last period ends. "
        "Gaps, and time outside the model's periods, are left out of the mean. The field "
        "'covered' is the share of the time that remains. If that is under 75%, the mean is not "
        "reliable.",
        "The output has no coordinates, and copies only the subject's field from the input.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A kriging or mixtures model, of one period or of several.")
        help_ = "A point or a row with coordinates for each address, and the model's covariates."
        add.source("INPUT", "Addresses", help_, [compat.TABLES])
        add.field("SUBJECT_FIELD", "Subject", "What identifies a person. It is copied as it is.")
        help_ = "A date, a month or a year. A month or year counts in full. It may be empty."
        add.field("START_FIELD", "First day at the address", help_)
        add.field("END_FIELD", "Last day at the address", help_)
        help_ = "A date or a year, for all subjects. If empty, each subject's own {} is used."
        add.text("FROM", "Start of follow-up", help_.format("first start"))
        add.text("TO", "End of follow-up", help_.format("last end"))
        help_ = (
            "Gives each subject a window of their own, such as a trimester. It holds a date, a "
            "month or a year, and needs filling in only one of the subject's rows."
        )
        add.field("FROM_FIELD", "First day of the subject's window", help_, optional=True)
        add.field("TO_FIELD", "Last day of the subject's window", help_, optional=True)
        add.covariate_rasters()
        add.pollutants()
        more = add.advanced
        more.distribution()
        more.date_order()
        more.coordinates()
        more.value_rules()
        help_ = (
            "Each subject's mean over time, in the same fields as 'Predict at points' writes. "
            "covered is the share of the time that has a prediction, and doubtful the share that "
            "is not reliable."
        )
        add.sink("OUTPUT", "Exposure by subject", help_, compat.TABLES)

    def execute(self, run: Run) -> dict[str, Any]:
        from ...core.data.doubts import reliability
        from ...core.data.names import unique_name
        from ...core.models.averaging import MUCH, averaging
        from ...core.models.exposure import exposures
        from ..io.outputs.layout import Column, column_like
        from ..io.outputs.sink import RELIABILITY
        from ..steps.changing_covariates import ChangingCovariates
        from ..steps.histories import read_histories
        from ..steps.model_files import open_model, with_requests
        from ..steps.prediction import log_doubts, open_targets

        model = open_model(run)
        means, source = averaging(model, with_requests(run, model)), open_targets(run, model)
        found = read_histories(run, model, source, run.task.part(0, 0.2))
        if not run.outputs.wanted("OUTPUT"):
            return {}
        run.outputs.check_rows("OUTPUT", len(found.names))
        names = [output.name for output in means.outputs()]
        columns = [Column(output.name, output.label) for output in means.outputs()]
        covered = Column(unique_name("covered", names), "Share of the time with a prediction")
        doubtful = Column(unique_name("doubtful", names), "Share of the time that is not reliable")
        columns += [covered, doubtful, *RELIABILITY]
        taken = ["fid", *(column.name for column in columns)]
        subject = column_like(source, run.fields("SUBJECT_FIELD", source)[0], taken)
        doubted: Counter[str] = Counter()
        partly = 0
        changing = ChangingCovariates(run, model)
        parts = exposures(means, found.stays, found.addresses, run.task.part(0.2, 1), changing)
        with run.outputs.sink("OUTPUT", [subject, *columns]) as sink:
            for part in parts:
                cells, doubts = part.prediction.columns, part.prediction.doubts
                subjects = found.names[part.subjects]
                values = [subjects, *(cells[name] for name in names), part.covered, part.doubtful]
                sink.add_columns([*values, *reliability(doubts, len(subjects))])
                doubted.update({reason: int(rows.sum()) for reason, rows in doubts.items()})
                partly += int(((part.doubtful > 0) & (part.doubtful <= MUCH)).sum())
        run.note(changing.notes())
        log_doubts(run, doubted, f"{len(found.names):,} rows")
        if partly:
            run.feedback.pushWarning(
                f"For {partly:,} more, up to {MUCH:.0%} of the time has no reliable prediction; "
                "see the field doubtful."
            )
        return {}
