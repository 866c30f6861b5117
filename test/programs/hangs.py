"""Rank 1 sends with a tag that rank 0 does not ask for, and the message is too long to be sent at once."""

from mpi4py import MPI

world, block = MPI.COMM_WORLD, bytearray(1 << 20)


def exchange(tag):
    if world.rank == 0:
        world.Recv(block, 1, 7)  # site: receive
    else:
        world.Send(block, 0, tag)  # site: send


exchange(7)
exchange(8)
