"""Scripts whose time goes into known libraries, or that end early. usage: script_activities.py SCENE"""

import sys
import threading
import time

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD


def lasting(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        yield


def use_numpy():
    values = numpy.random.default_rng(1).random(100_000)
    for _ in lasting(0.4):
        numpy.sort(values)


def pickle_rows():
    rows = [[float(row)] * 4 for row in range(20_000)]
    for _ in range(40):
        world.sendrecv(rows, world.rank)


def pickle_array():
    field = numpy.ones(5_000_000)
    for _ in lasting(1):
        field = world.sendrecv(field, world.rank)


def reduce_buffers():
    mine, total = numpy.ones(1), numpy.ones(1)
    for _ in range(200_000):
        world.Allreduce(mine, total)


def count():
    for _ in lasting(0.4):
        sum(number * number for number in range(1000))


def share_the_lock():
    threads = [threading.Thread(target=count) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def fail_on_one_rank():
    world.Barrier()
    if world.rank == 0:  # @last
        raise ValueError
    world.Barrier()


globals()[sys.argv[1]]()
