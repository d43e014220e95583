// Messages from rank 0 to rank 1, on another node: which receive gets what, and what it is told.
#include <algorithm>
#include <utility>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

int handled_errors = 0;
int handled_code = MPI_SUCCESS;
bool handled_errors_are_returned = true;  // MPICH 5 returns success after a program's own handler

// NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature
void count_error(MPI_Comm* /*comm*/, int* code, ...) {
  ++handled_errors;
  handled_code = *code;
}

int raised_class(int returned) {
  const int handled = std::exchange(handled_code, MPI_SUCCESS);
  return class_of(handled_errors_are_returned ? returned : handled);
}

MPI_Comm counting_errors() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_create_errhandler(count_error, &handler);
  // MPICH's MPI_Waitall raises its errors on one of the other two.
  for (MPI_Comm each : {comm, MPI_COMM_WORLD, MPI_COMM_SELF})
    MPI_Comm_set_errhandler(each, handler);
  MPI_Errhandler_free(&handler);
  handled_errors_are_returned = MPI_Comm_rank(comm, nullptr) != MPI_SUCCESS;
  return comm;
}

void send_to_one(const Ints& data, int tag, MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Send(data.data(), static_cast<int>(data.size()), MPI_INT, 1, tag, comm);
}

MPI_Datatype rows_of(int rows, int length) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(rows, length, length + 5, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

}  // namespace

// Into buffers that are large, small, and shorter than anything that stands for the message.
MPI_CASE(truncation) {
  MPI_Comm comm = counting_errors();
  const Ints wanted = message(2 * kLarge, 1);
  for (const int room : {kLarge, 1000, 4}) {
    for (int way = 0; way < 3; ++way) {
      if (rank_in() == 0) {
        send_to_one(wanted, 3, comm);
        continue;
      }
      Ints got(room + 1, -1);
      MPI_Status status;
      MPI_Request request = MPI_REQUEST_NULL;
      handled_errors = 0;
      int error = MPI_SUCCESS;
      if (way == 0) error = MPI_Recv(got.data(), room, MPI_INT, 0, 3, comm, &status);
      if (way != 0) MPI_Irecv(got.data(), room, MPI_INT, 0, 3, comm, &request);
      if (way == 1) error = MPI_Wait(&request, &status);
      if (way == 2) error = MPI_Waitall(1, &request, &status);
      EXPECT(way != 2 || !handled_errors_are_returned || class_of(error) == MPI_ERR_IN_STATUS);
      const int error_class = way == 2 ? class_of(status.MPI_ERROR) : raised_class(error);
      EXPECT(error_class == MPI_ERR_TRUNCATE && handled_errors == 1 && got[room] == -1);
      EXPECT(room == 4 || std::equal(&got[0], &got[room], wanted.begin()));
    }
  }
  Ints got(wanted.size());
  if (rank_in() == 0) send_to_one(wanted, 3, comm);
  if (rank_in() == 1) MPI_Recv(got.data(), 2 * kLarge, MPI_INT, 0, 3, comm, MPI_STATUS_IGNORE);
  EXPECT(rank_in() == 0 || got == wanted);
  MPI_Comm_free(&comm);
}

// What stands for the message has arrived, so the receive fails before MPI_Waitall begins.
MPI_CASE(threads_truncate_at_once) {
  MPI_Comm comm = counting_errors();
  Ints data(kLarge);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank_in() == 0) MPI_Isend(data.data(), kLarge, MPI_INT, 1, 0, comm, &request);
  MPI_Barrier(comm);
  if (rank_in() == 1) MPI_Irecv(data.data(), 4, MPI_INT, 0, 0, comm, &request);
  MPI_Status status;
  handled_errors = 0;
  MPI_Waitall(1, &request, &status);
  EXPECT(handled_errors == rank_in());
  EXPECT(rank_in() == 0 || class_of(status.MPI_ERROR) == MPI_ERR_TRUNCATE);
  MPI_Comm_free(&comm);
}

// Every length near that of whatever stands for a large message is an ordinary one.
MPI_CASE(short_messages) {
  for (int count = 0; count < 80; ++count) {
    const Ints wanted = message(count, count);
    for (int way = 0; way < 4 && rank_in() == 0; ++way) send_to_one(wanted, way);
    for (int way = 0; way < 4 && rank_in() == 1; ++way) {
      Ints got(way == 3 ? 100 : kLarge, -1);
      MPI_Status status;
      MPI_Request request = MPI_REQUEST_NULL;
      if (way == 2) {
        MPI_Probe(0, way, MPI_COMM_WORLD, &status);
        EXPECT(count_in(status) == count);
      }
      MPI_Irecv(got.data(), static_cast<int>(got.size()), MPI_INT, way == 1 ? MPI_ANY_SOURCE : 0,
                way, MPI_COMM_WORLD, &request);
      MPI_Wait(&request, &status);
      EXPECT(count_in(status) == count && got[count] == -1);
      EXPECT(std::equal(wanted.begin(), wanted.end(), got.begin()));
    }
  }
}

// More tags than a rank keeps counts for.
MPI_CASE(many_tags) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  constexpr int kTags = 66000;
  for (int tag = 0; tag < kTags + 3; ++tag) {
    const int count = tag < kTags ? 1 : kLarge;
    Ints data = rank_in() == 0 ? message(count, tag) : Ints(count);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank_in() == 0) MPI_Isend(data.data(), count, MPI_INT, 1, tag, comm, &request);
    if (rank_in() == 1) MPI_Irecv(data.data(), count, MPI_INT, 0, tag, comm, &request);
    wait(&request);
    EXPECT(data == message(count, tag));
    if (tag % 1000 == 0) MPI_Barrier(comm);
  }
  MPI_Comm_free(&comm);
}

// Rows of 32 KiB and a 3-D subarray with such rows, against contiguous buffers.
MPI_CASE(long_runs) {
  constexpr int kRow = 8192;
  const int sizes[] = {3, 4, kRow + 7};
  const int parts[] = {2, 3, kRow};
  const int starts[] = {1, 0, 4};
  MPI_Datatype box = MPI_DATATYPE_NULL;
  MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, MPI_INT, &box);
  MPI_Type_commit(&box);
  MPI_Datatype rows = rows_of(6, kRow);
  const int other = 1 - rank_in();
  const Ints from = message(24 * (kRow + 7), rank_in());
  const Ints theirs = message(24 * (kRow + 7), other);
  Ints to(12 * (kRow + 5), -1);
  // Where the box's element `i` lies, and the rows'.
  const auto in_box = [](int i) {
    return (4 + i / kRow / 3 * 4 + i / kRow % 3) * (kRow + 7) + 4 + i % kRow;
  };
  const auto in_rows = [](int i) { return i / kRow * (kRow + 5) + i % kRow; };
  MPI_Sendrecv(from.data(), 1, box, other, 0, to.data(), 1, rows, other, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  for (int i = 0; i < 6 * kRow; ++i) EXPECT(to[in_rows(i)] == theirs[in_box(i)]);
  EXPECT(std::count(to.begin(), to.end(), -1) == static_cast<int>(to.size()) - 6 * kRow);

  std::fill(to.begin(), to.end(), -1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ialltoall(from.data(), 1, box, to.data(), 1, rows, MPI_COMM_WORLD, &request);
  MPI_Type_free(&box);
  MPI_Type_free(&rows);
  wait(&request);
  for (int peer = 0; peer < 2; ++peer) {
    for (int i = 0; i < 6 * kRow; ++i) {
      EXPECT(to[peer * (6 * kRow + 25) + in_rows(i)] ==
             (peer == other ? theirs : from)[rank_in() * 12 * (kRow + 7) + in_box(i)]);
    }
  }
  EXPECT(std::count(to.begin(), to.end(), -1) == static_cast<int>(to.size()) - 12 * kRow);
}

// Each form of exchange, and each large-count call that the MPI has.
MPI_CASE(exchange_forms) {
  const int other = 1 - rank_in();
  const Ints own = message(kLarge, rank_in());
  const Ints wanted = message(kLarge, other);
  Ints got = own;
  MPI_Status status;
  int forms = 0;
  const auto check = [&] {
    EXPECT(got == wanted);
    got = own;
    ++forms;
  };
  MPI_Sendrecv_replace(got.data(), kLarge, MPI_INT, other, 1, MPI_ANY_SOURCE, MPI_ANY_TAG,
                       MPI_COMM_WORLD, &status);
  EXPECT(status.MPI_SOURCE == other && status.MPI_TAG == 1 && count_in(status) == kLarge);
  check();
  // A shift along a line that ends.
  for (int sender = 0; sender < 2; ++sender) {
    const bool sends = rank_in() == sender;
    MPI_Sendrecv(own.data(), kLarge, MPI_INT, sends ? other : MPI_PROC_NULL, 0, got.data(), kLarge,
                 MPI_INT, sends ? MPI_PROC_NULL : other, 0, MPI_COMM_WORLD, &status);
    EXPECT(status.MPI_SOURCE == (sends ? MPI_PROC_NULL : other));
    EXPECT(count_in(status) == (sends ? 0 : kLarge));
  }
  check();
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
  MPI_Request requests[2];
  MPI_Isendrecv(own.data(), kLarge, MPI_INT, other, 0, got.data(), kLarge, MPI_INT, other, 0,
                MPI_COMM_WORLD, requests);
  wait(requests);
  check();
  MPI_Isendrecv_replace(got.data(), kLarge, MPI_INT, other, 0, other, 0, MPI_COMM_WORLD, requests);
  wait(requests);
  check();
#endif
#if MPI_VERSION >= 4
  MPI_Status statuses[2];
  MPI_Irecv_c(got.data(), kLarge, MPI_INT, other, 0, MPI_COMM_WORLD, requests);
  MPI_Send_c(own.data(), kLarge, MPI_INT, other, 0, MPI_COMM_WORLD);
  wait(requests);
  check();
  MPI_Isend_c(own.data(), kLarge, MPI_INT, other, 0, MPI_COMM_WORLD, requests);
  MPI_Recv_c(got.data(), kLarge, MPI_INT, other, 0, MPI_COMM_WORLD, &status);
  wait(requests);
  check();
  MPI_Send_init_c(own.data(), kLarge, MPI_INT, other, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Recv_init_c(got.data(), kLarge, MPI_INT, other, 0, MPI_COMM_WORLD, &requests[1]);
  MPI_Startall(2, requests);
  MPI_Waitall(2, requests, statuses);
  for (MPI_Request& request : requests) MPI_Request_free(&request);
  check();
#endif
  if (rank_in() == 0) std::printf("%d forms\n", forms);
}

// Each large call is refused, once, and the next good one works.
MPI_CASE(refused_messages) {
  MPI_Comm comm = counting_errors();
  Ints data(kLarge);
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(kLarge, MPI_INT, &uncommitted);
  MPI_Request request = MPI_REQUEST_NULL;
  const int other = 1 - rank_in();
  handled_errors = 0;
  EXPECT(raised_class(MPI_Isend(data.data(), kLarge, MPI_INT, 2, 0, comm, &request)) ==
         MPI_ERR_RANK);
  EXPECT(raised_class(MPI_Isend(data.data(), kLarge, MPI_INT, other, -7, comm, &request)) ==
         MPI_ERR_TAG);
  EXPECT(raised_class(MPI_Send(data.data(), 1, uncommitted, other, 0, comm)) == MPI_ERR_TYPE);
  EXPECT(raised_class(MPI_Send(nullptr, kLarge, MPI_INT, other, 0, comm)) == MPI_ERR_BUFFER);
  EXPECT(raised_class(MPI_Irecv(data.data(), 1, uncommitted, other, 0, comm, &request)) ==
         MPI_ERR_TYPE);
  EXPECT(raised_class(MPI_Irecv(data.data(), -1, MPI_INT, other, 0, comm, &request)) ==
         MPI_ERR_COUNT);
  EXPECT(raised_class(MPI_Ibcast(data.data(), 1, uncommitted, 0, comm, &request)) == MPI_ERR_TYPE);
  EXPECT(handled_errors == 7);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);  // where Open MPI raises this one
  EXPECT(raised_class(MPI_Iallreduce(data.data(), data.data(), kLarge, MPI_INT, MPI_SUM, comm,
                                     &request)) != MPI_SUCCESS);
  MPI_Type_free(&uncommitted);
  const Ints own = message(kLarge, rank_in());
  MPI_Irecv(data.data(), kLarge, MPI_INT, other, 0, comm, &request);
  MPI_Send(own.data(), kLarge, MPI_INT, other, 0, comm);
  wait(&request);
  EXPECT(data == message(kLarge, other));
  MPI_Comm_free(&comm);
}

}  // namespace dpuo::test
