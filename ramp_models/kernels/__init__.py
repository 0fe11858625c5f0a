"""Compiled numerical building blocks, shared by the formulations' cuts, the heuristics and the searches."""

from ramp_models.kernels.compiling import compile_seconds, on_first_compile

__all__ = ["compile_seconds", "on_first_compile"]
