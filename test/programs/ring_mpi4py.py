"""The ring through mpi4py, which loads MPI privately and makes its errors return."""

from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
window = MPI.Win.Allocate(8, comm=world)
value = array("q", [world.rank])
window.Fence()
for _ in range(1000):
    window.Put(value, (world.rank + 1) % world.size)
window.Fence()
window.Free()
