"""Three large messages each way: a buffer, a persistent one, and a pickle, which is probed."""

from mpi4py import MPI

comm = MPI.COMM_WORLD
rank = comm.Get_rank()
other = 1 - rank
own, wanted = (bytes([1 + r]) * (128 << 10) for r in (rank, other))

got = bytearray(len(own))
MPI.Request.Waitall([comm.Irecv(got, other), comm.Isend(own, other)])
assert got == wanted

got = bytearray(len(own))
requests = [comm.Recv_init(got, other), comm.Send_init(own, other)]
MPI.Prequest.Startall(requests)
MPI.Request.Waitall(requests)
assert got == wanted
for request in requests:
    request.Free()

assert comm.sendrecv({"data": own}, other) == {"data": wanted}
if rank == 0:
    print("mpi4py: ok on 2 ranks")
