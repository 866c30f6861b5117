"""usage: own_lines.py [LIBMPI]. Two calls from one function: through ctypes to MPICH's LIBMPI, or else mpi4py."""

import ctypes
import sys

if sys.argv[1:]:
    ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
    mpi, world, number = ctypes.CDLL(None), 0x44000000, ctypes.c_int()
    mpi.MPI_Init(None, None)
    mpi.MPI_Comm_rank(world, ctypes.byref(number))
    rank, barrier, arguments = number.value, mpi.MPI_Barrier, [world]
else:
    from mpi4py import MPI

    rank, barrier, arguments = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.Barrier, []


def größe(count):
    return sum(item * item for item in range(count))  # site: work


def main():
    for _ in range(20):
        for _ in range(5):
            barrier(*arguments)  # site: cheap
        größe(800000 if rank == 0 else 10000)
        barrier(*arguments)  # site: dear


main()
if sys.argv[1:]:
    mpi.MPI_Finalize()
