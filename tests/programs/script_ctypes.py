"""Calls MPI through ctypes, so any Python can run it. usage: script_ctypes.py LIBRARY

The library is script_extension.c, and brings MPI with it.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator

library = ctypes.CDLL(sys.argv[1])
library.world.restype = library.byte.restype = ctypes.c_void_p
world = ctypes.c_void_p(library.world())
byte = ctypes.c_void_p(library.byte())


class Löser:
    def __init__(self) -> None:
        sum(self.步骤())  # @init

    def 步骤(self) -> Iterator[int]:
        for _ in range(3):
            yield library.MPI_Barrier(world)  # @barrier


library.MPI_Init(None, None)
for _ in range(200):  # enough for the interpreter to specialise the code
    Löser()  # @loop
library.reduce_in_c()

# Each function is freed before the next is made, which then mostly takes its addresses.
for number in range(10, 60):
    names = {"library": library, "world": world, "byte": byte}
    gap = "\n" * (number % 3)
    source = f"def made_{number // 6}():\n{gap} library.MPI_Bcast(None, 0, byte, 0, world)"
    exec(compile(source, f"made {number // 3}.py", "exec"), names)
    names.pop(f"made_{number // 6}")()
library.MPI_Finalize()
