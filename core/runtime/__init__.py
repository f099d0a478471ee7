"""Errors, progress, threads, files and sizes: what everything else runs on."""
