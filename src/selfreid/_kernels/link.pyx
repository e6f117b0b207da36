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
include "linking/dots.pxi"
include "linking/looks.pxi"
include "linking/rules.pxi"
include "linking/followed.pxi"
include "linking/person.pxi"
include "linking/memory.pxi"
include "linking/columns.pxi"
include "linking/assignment.pxi"
include "linking/linker.pxi"
include "linking/groups.pxi"
