"""Compiles array programs to fast machine code, and calls them on NumPy arrays.

>>> import numpy as np, sair
>>> squares = sair.compile("def squares(X: f64[n], Y: f64[n]) { Y[i] = X[i] * X[i] }")
>>> squares(np.arange(3.0))
array([0., 1., 4.])
"""

from sair import _native
from sair._einsum import einsum
from sair._kernel import Kernel, Parameter, compile
from sair._native import Error

__all__ = ["Error", "Kernel", "Parameter", "compile", "einsum"]
__version__ = _native.version
