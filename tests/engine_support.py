"""Build the engine's objects straight from arrays, with known parameters."""

from dataclasses import replace

import numpy as np

from mixatlas.core.data.space import Space
from mixatlas.core.data.table import Table
from mixatlas.core.data.values.times import DateStyle, with_time
from mixatlas.core.geostat.coordinates import Coordinates
from mixatlas.core.geostat.kernels import Exponential
from mixatlas.core.geostat.network import Network
from mixatlas.core.geostat.noise import Noise
from mixatlas.core.geostat.process import Process


def network_of(xy, trend=None, space=None):
    return Network.at(xy, space or Space(), np.ones((len(xy), 1)) if trend is None else trend)


def places_for(network, xy, trend=None):
    return Coordinates(xy, network.metric, np.ones((len(xy), 1)) if trend is None else trend)


def exponential(nugget, sill, range_):
    return Process(Exponential(sill, range_), Noise(nugget))


def timeline_of(*cells):
    return with_time(Table.of([], len(cells)), [], "when", cells, DateStyle()).features[0].timeline


def with_surface(model, **changes):
    """Return a kriging model whose surface has other fields."""
    return replace(model, surfaces=model.surfaces.holding([replace(model.surface, **changes)]))
