! Messages and the uneven collectives on two ranks, through the binding that the build selects.
program messages
#if defined(USE_MPI_F08)
  use mpi_f08
#elif defined(USE_MPI)
  use mpi
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
#if defined(USE_MPI_F08)
  type(MPI_Comm) :: line
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  type(MPI_Message) :: matched
  type(MPI_Datatype) :: types(2)
#else
  integer :: line, requests(2), status(MPI_STATUS_SIZE), matched, types(2)
#endif
  integer, parameter :: n = 32768
  integer, allocatable, asynchronous :: send(:), recv(:)
  integer, asynchronous :: counts(2), places(2), bytes(2)
  integer(kind=MPI_ADDRESS_KIND), asynchronous :: addresses(2)
  integer :: rank, other, round, count, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  other = 1 - rank
  allocate (send(2*n), recv(2*n))
  send = rank + 1

  recv = 0
  call MPI_Irecv(recv, 2*n, MPI_INTEGER, other, 1, MPI_COMM_WORLD, requests(1), error)
  call MPI_Send(send, n, MPI_INTEGER, other, 1, MPI_COMM_WORLD, error)
  call MPI_Wait(requests(1), status, error)
  call check_message('Irecv')

  call MPI_Isend(send, n, MPI_INTEGER, other, 2, MPI_COMM_WORLD, requests(1), error)
  call MPI_Probe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, status, error)
  call MPI_Get_count(status, MPI_INTEGER, count, error)
  call MPI_Recv(recv, count, MPI_INTEGER, other, 2, MPI_COMM_WORLD, status, error)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
  call check_message('Recv')

  call MPI_Isend(send, n, MPI_INTEGER, other, 3, MPI_COMM_WORLD, requests(1), error)
  call MPI_Mprobe(other, 3, MPI_COMM_WORLD, matched, status, error)
  call MPI_Mrecv(recv, n, MPI_INTEGER, matched, status, error)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
  call check_message('Mrecv')

  call MPI_Sendrecv(send, n, MPI_INTEGER, other, 4, recv, n, MPI_INTEGER, other, 4, MPI_COMM_WORLD, status, error)
  call check_message('Sendrecv')

  call MPI_Recv_init(recv, n, MPI_INTEGER, other, 5, MPI_COMM_WORLD, requests(1), error)
  call MPI_Send_init(send, n, MPI_INTEGER, other, 5, MPI_COMM_WORLD, requests(2), error)
  do round = 1, 3
    call MPI_Startall(2, requests, error)
    call MPI_Wait(requests(1), status, error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
    call check_message('Start')
  end do
  call MPI_Request_free(requests(1), error)
  call MPI_Request_free(requests(2), error)

  ! Open MPI's bindings of these keep arrays in what they take for a request of their own.
  ! MPICH's mpi_f08 takes only this kind of topology in MPI_Ineighbor_alltoallw.
  call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [other], [1], 1, [other], [1], MPI_INFO_NULL, &
                                      .false., line, error)
  counts = n
  places = [0, n]
  bytes = 4*places
  addresses = bytes
  types = MPI_INTEGER
  do round = 1, 5
    call MPI_Ialltoallw(send, counts, bytes, types, recv, counts, bytes, types, line, requests(1), error)
    call check_block('Ialltoallw', other, other + 1)
    call MPI_Igatherv(send, n, MPI_INTEGER, recv, counts, places, MPI_INTEGER, 0, line, requests(1), error)
    call check_block('Igatherv', 1, merge(2, 0, rank == 0))
    call MPI_Iscatterv(send, counts, places, MPI_INTEGER, recv, n, MPI_INTEGER, 1, line, requests(1), error)
    call check_block('Iscatterv', 0, 2)
    call MPI_Ireduce_scatter(send, recv, counts, MPI_INTEGER, MPI_SUM, line, requests(1), error)
    call check_block('Ireduce_scatter', 0, 3)
    call MPI_Ineighbor_allgatherv(send, n, MPI_INTEGER, recv, counts, places, MPI_INTEGER, line, requests(1), error)
    call check_block('Ineighbor_allgatherv', 0, other + 1)
    call MPI_Ineighbor_alltoallv(send, counts, places, MPI_INTEGER, recv, counts, places, MPI_INTEGER, line, &
                                 requests(1), error)
    call check_block('Ineighbor_alltoallv', 0, other + 1)
    call MPI_Ineighbor_alltoallw(send, counts, addresses, types, recv, counts, addresses, types, line, &
                                 requests(1), error)
    call check_block('Ineighbor_alltoallw', 0, other + 1)
  end do
  if (rank == 0) print '(a)', 'fortran: ok on 2 ranks'
  call MPI_Comm_free(line, error)
  call MPI_Finalize(error)

contains

  subroutine check_message(name)
    character(*), intent(in) :: name
    call MPI_Get_count(status, MPI_INTEGER, count, error)
    if (count /= n .or. any(recv(:n) /= other + 1) .or. any(recv(n + 1:) /= 0)) error stop name
    recv = 0
  end subroutine

  subroutine check_block(name, block, wanted)
    character(*), intent(in) :: name
    integer, intent(in) :: block, wanted
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
    if (any(recv(block*n + 1:block*n + n) /= wanted)) error stop name
    recv = 0
  end subroutine
end program
