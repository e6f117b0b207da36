# cython: nonecheck=True
"""Linking tracks into people: the state behind `Identities` and `cluster`.

A frame is a few microseconds of arithmetic, which Python's calls would outweigh many times.
identities/ checks what users pass, holds the lock and reads the files. The classes can be pickled.
"""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

import numpy as np

include "view.pxi"
include "dots.pxi"
include "looks.pxi"
include "rules.pxi"
include "followed.pxi"
include "person.pxi"
include "memory.pxi"
include "columns.pxi"
include "assignment.pxi"
include "linker.pxi"
include "groups.pxi"
