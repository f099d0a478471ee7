"""Apply a model at the cells of a grid."""
