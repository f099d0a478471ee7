"""The Processing provider and its algorithms.

QGIS imports these modules as it starts, so each algorithm imports its working parts when it runs.
"""
