"""The statistics of Mixatlas, on arrays. Nothing here imports QGIS or Qt."""
