"""Boosted trees and linear models."""
