"""What only the QGIS desktop has: the project's models, dialogs' defaults and the layer tree."""
