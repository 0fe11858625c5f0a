"""Optimisation engines behind one interface. Nothing here knows of classifiers."""

from ramp_backends.errors import BackendError, EngineFailure, EngineMissing, LicenceLimit, Unsupported
from ramp_backends.registry import Engine, Feature, engines, find_engine, register

__all__ = [
    "BackendError",
    "Engine",
    "EngineFailure",
    "EngineMissing",
    "Feature",
    "LicenceLimit",
    "Unsupported",
    "engines",
    "find_engine",
    "register",
]
