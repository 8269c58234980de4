"""Takes turns at native work, work in Python and sleep. usage: script_routines.py LENGTH_OF_A_TURN"""

import os
import sys
import time
import zlib

from mpi4py import MPI

LENGTH = int(sys.argv[1])  # about milliseconds
DATA = os.urandom(40_000 * LENGTH)


def pack():
    zlib.compress(DATA, 9)


def count():
    return sum(number * number for number in range(20_000 * LENGTH))


def nap():
    time.sleep(0.0005)


spent = {pack: 0.0, count: 0.0}
while min(spent.values()) < 0.4:
    for routine in spent:
        start = time.thread_time()
        routine()
        spent[routine] += time.thread_time() - start
        nap()
MPI.COMM_WORLD.Barrier()
print(*spent.values())
