"""What every algorithm does alike: describe itself, turn errors into messages, style its layers."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingUtils,
)
from qgis.PyQt.QtGui import QIcon

from ...core.runtime.errors import Cancelled, InputError, missing_package
from . import hooks
from .parameters import Declare, tr
from .threads import collect_closed_dialogs, fresh_crs_cache, release_frames

if TYPE_CHECKING:
    from ..io.outputs.styling import Look
    from .run import Run

RESOURCES = Path(__file__).parents[2] / "resources"

GROUPS = {
    "start": "All in one",
    "prepare": "Prepare data",
    "fit": "Fit models",
    "predict": "Predict",
    "decide": "Decide",
    "study": "Explain and study",
}


class Algorithm(QgsProcessingAlgorithm):
    """A subclass sets the class attributes, and writes :meth:`declare` and :meth:`execute`."""

    NAME: ClassVar[str]
    TITLE: ClassVar[str]
    GROUP: ClassVar[str]
    TAGS: ClassVar[tuple[str, ...]]
    HELP: ClassVar[tuple[str, ...]]
    """Paragraphs of plain text. The first is one sentence, shown as the tooltip."""
    STACK: ClassVar[tuple[str, ...]] = ()
    """The outputs that go on top when they are loaded. The rest follow in their order."""
    ONE_MAP: ClassVar[bool] = False
    """Whether the layers would hide each other, so that only the first is switched on."""
    PERSONAL: ClassVar[tuple[str, ...]] = ("INPUT", "PLACES", "TARGETS", "CANDIDATES", "TRAINING")
    """The inputs whose rows may be people, so that a report must not quote their filter."""
    LENDERS: ClassVar[tuple[type[Algorithm], ...]] = ()
    """The algorithms whose work it does. A parameter that it does not borrow keeps its default."""

    def __init__(self) -> None:
        super().__init__()
        self._lenders: list[Algorithm] = []
        self._delivered: dict[str, tuple[str, str, Look | None]] = {}
        self._fitted: hooks.Fitted | None = None

    def declare(self, add: Declare) -> None:
        """Add the parameters and outputs."""
        raise NotImplementedError

    def execute(self, run: Run) -> dict[str, Any]:
        """Do the work, and return the results other than destinations."""
        raise NotImplementedError

    def name(self) -> str:
        return self.NAME

    def displayName(self) -> str:
        return tr(self.TITLE)

    def groupId(self) -> str:
        return self.GROUP

    def group(self) -> str:
        return tr(GROUPS[self.GROUP])

    def tags(self) -> list[str]:
        return [tr(tag) for tag in self.TAGS]

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return str(RESOURCES / "icons" / f"{self.GROUP}.svg")

    def shortDescription(self) -> str:
        return tr(self.HELP[0])

    def shortHelpString(self) -> str:
        return "\n\n".join(tr(paragraph) for paragraph in self.HELP)

    def createInstance(self) -> Algorithm:
        return type(self)()

    def initAlgorithm(self, configuration: Any = None) -> None:
        self._lenders = [kind() for kind in self.LENDERS]
        for algorithm in (*self._lenders, self):
            algorithm.declare(Declare(algorithm))
        hooks.current.offer(self)

    def definition_of(self, name: str) -> Any:
        """Return a parameter of its own, or else one of its lenders', or ``None``."""
        found = (algorithm.parameterDefinition(name) for algorithm in (self, *self._lenders))
        return next((definition for definition in found if definition is not None), None)

    def checkParameterValues(self, parameters: dict[str, Any], context: Any) -> tuple[bool, str]:
        from ..io.layers.tables import as_checked_by_qgis

        sources = [d.name() for d in self.parameterDefinitions() if d.type() == "source"]
        given = [name for name in (*sources, "POINTS") if name in parameters]
        tables = {name: as_checked_by_qgis(parameters[name]) for name in given}
        return super().checkParameterValues({**parameters, **tables}, context)

    def prepareAlgorithm(self, parameters: dict[str, Any], context: Any, feedback: Any) -> bool:
        collect_closed_dialogs()
        return True

    def processAlgorithm(
        self, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> dict[str, Any]:
        try:
            with fresh_crs_cache():
                return self._process(parameters, context, feedback)
        except Exception as error:
            if not (message := _message_for(error)):
                raise
            release_frames(error)
        raise QgsProcessingException(message)

    def _process(self, parameters: dict[str, Any], context: Any, feedback: Any) -> dict[str, Any]:
        from ...core.runtime.blas import single_threaded
        from .run import Run

        run = Run(self, parameters, context, feedback)
        with single_threaded(), run.cleanup, run.outputs:
            results = self.execute(run)
            written = run.outputs.deliver(run.task.worker())
        outputs, self._fitted = run.outputs, run.fitted
        self._delivered = {
            name: (written[name], outputs.title(name), outputs.looks.get(name))
            for name in (*self.STACK, *outputs.all_wanted)
            if name in written
        }
        # NaN is not JSON, and a NumPy scalar would reach a script as an empty string.
        numbers = {
            name: value.item() if hasattr(value, "item") else value
            for name, value in results.items()
        }
        return {**written, **{k: v if v == v else None for k, v in numbers.items()}}

    def postProcessAlgorithm(self, context: Any, feedback: Any) -> dict[str, Any]:
        # In a model, this too is called on the worker thread.
        with fresh_crs_cache():
            self._present(context)
        return {}

    def _present(self, context: Any) -> None:
        """Tell the desktop of the results, and style those that are open or will be loaded."""
        from ..io.datasets import quietly
        from ..styles.properties import PLACE

        delivered, self._delivered, maps = self._delivered, {}, 0
        for name, (destination, title, look) in delivered.items():
            if name == "REPORT":
                hooks.current.name_report(destination, title)
            if name == "PAGE":
                hooks.current.list_page(destination, title)
            if name == "MODEL" and self._fitted:
                hooks.current.keep_model(self._fitted._replace(path=destination))
            if look is None:
                continue
            # A file that nobody asked to see stays closed: Windows cannot replace an open one.
            will_load = context.willLoadLayerOnCompletion(destination)
            with quietly():  # GDAL complains of a raster that is constant or empty.
                layer = QgsProcessingUtils.mapLayerFromString(destination, context, will_load)
            if layer is None:
                continue
            # QGIS loads a result without the style that its file holds.
            look.apply(layer)
            if will_load:
                maps += 1
                layer.setCustomProperty(PLACE, -maps if self.ONE_MAP and maps > 1 else maps)
                details = context.layerToLoadOnCompletionDetails(destination)
                if details.name == self.parameterDefinition(name).description():
                    details.name = title


def _message_for(error: Exception) -> str:
    """Word a failure for the user. A fault of our own gets nothing, and keeps its traceback."""
    if isinstance(error, InputError):
        return str(error)[:1].upper() + str(error)[1:]
    if isinstance(error, Cancelled):
        return tr("Cancelled; no file was changed.")
    if isinstance(error, MemoryError):
        return tr("The computer ran out of memory; close other programs or use less data.")
    if advice := missing_package(error):
        return advice
    if isinstance(error, OSError):
        return f"A file could not be used ({error.strerror}); check it and the free space."
    return ""
