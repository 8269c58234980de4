"""Buffers and pickled objects through mpi4py, on two ranks."""

from mpi4py import MPI

world = MPI.COMM_WORLD
peer = 1 - world.rank
arriving = world.Irecv(bytearray(64), source=MPI.ANY_SOURCE, tag=1)
world.Send(bytes(24), dest=peer, tag=1)
arriving.Wait()

# mpi4py receives an object through a matched probe.
sending = world.isend({"from": world.rank}, dest=peer, tag=2)
assert world.recv(source=peer, tag=2) == {"from": peer}
sending.wait()
world.Ibarrier().Wait()
if world.rank == 0:
    print(len(MPI.pickle.dumps({"from": world.rank})))
