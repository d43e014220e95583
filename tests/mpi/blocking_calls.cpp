#include "tests/mpi/blocking_calls.hpp"

namespace dpuo::test {

BlockingCall::BlockingCall(std::string_view name, MPI_Comm comm)
    : name_(name), comm_(comm), rank_(rank_in(comm)), size_(size_of(comm)) {
  constexpr MPI_Aint kWindowBytes = 64;  // MPICH 4.0 misplaces a window that is not aligned
  if (name_ != "Win_fence") return;
  MPI_Win_allocate(kWindowBytes, 1, MPI_INFO_NULL, comm_, &exposed_, &window_);
  *exposed_ = -1;
  MPI_Win_fence(0, window_);
}

BlockingCall::~BlockingCall() {
  if (window_ != MPI_WIN_NULL) MPI_Win_free(&window_);
}

void BlockingCall::make(int root) {
  if (name_ == "Barrier") {
    MPI_Barrier(comm_);
  } else if (name_ == "Bcast") {
    int word = rank_;
    MPI_Bcast(&word, 1, MPI_INT, root, comm_);
    EXPECT(word == root);
  } else if (name_ == "Win_fence") {
    MPI_Put(&rank_, 1, MPI_INT, (rank_ + 1) % size_, 0, 1, MPI_INT, window_);
    MPI_Win_fence(0, window_);
    EXPECT(*exposed_ == (rank_ + size_ - 1) % size_);
  } else if (name_ == "File_open") {
    MPI_File file = MPI_FILE_NULL;
    EXPECT(MPI_File_open(comm_, "opened-by-all", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                         &file) == MPI_SUCCESS);
    MPI_File_close(&file);
  } else if (name_ == "Allreduce" || name_ == "Scan" || name_ == "Exscan") {
    reduce();
  } else if (name_.starts_with("Sendrecv") || name_ == "Ssend") {
    pass_round_ring();
  } else {
    make_communicator();
  }
}

void BlockingCall::reduce() {
  const int one = 1;
  int sum = 0;
  if (name_ == "Allreduce") {
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm_);
    EXPECT(sum == size_);
  } else if (name_ == "Scan") {
    MPI_Scan(&one, &sum, 1, MPI_INT, MPI_SUM, comm_);
    EXPECT(sum == rank_ + 1);
  } else {
    MPI_Exscan(&one, &sum, 1, MPI_INT, MPI_SUM, comm_);
    EXPECT(rank_ == 0 || sum == rank_);
  }
}

void BlockingCall::pass_round_ring() {
  const int next = (rank_ + 1) % size_;
  const int previous = (rank_ + size_ - 1) % size_;
  const Ints out = message(kLarge, rank_);
  Ints in = out;
  if (name_ == "Sendrecv") {
    MPI_Sendrecv(out.data(), kLarge, MPI_INT, next, 0, in.data(), kLarge, MPI_INT, previous, 0,
                 comm_, MPI_STATUS_IGNORE);
  } else if (name_ == "Sendrecv_replace") {
    MPI_Sendrecv_replace(in.data(), kLarge, MPI_INT, next, 0, previous, 0, comm_,
                         MPI_STATUS_IGNORE);
  } else {
    if (rank_ == 0) MPI_Ssend(out.data(), kLarge, MPI_INT, next, 0, comm_);
    MPI_Recv(in.data(), kLarge, MPI_INT, previous, 0, comm_, MPI_STATUS_IGNORE);
    if (rank_ != 0) MPI_Ssend(out.data(), kLarge, MPI_INT, next, 0, comm_);
  }
  EXPECT(in == message(kLarge, previous));
}

void BlockingCall::make_communicator() {
  MPI_Comm made = MPI_COMM_NULL;
  if (name_ == "Comm_split") {
    MPI_Comm_split(comm_, 0, rank_, &made);
  } else if (name_ == "Comm_dup") {
    MPI_Comm_dup(comm_, &made);
  } else if (name_ == "Comm_create") {
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm_group(comm_, &group);
    MPI_Comm_create(comm_, group, &made);
    MPI_Group_free(&group);
  } else if (name_ == "Neighbor_allgather") {
    const int periodic = 0;
    int neighbors[] = {-1, size_};
    MPI_Cart_create(comm_, 1, &size_, &periodic, 0, &made);
    MPI_Neighbor_allgather(&rank_, 1, MPI_INT, neighbors, 1, MPI_INT, made);
    EXPECT(neighbors[0] == rank_ - 1 && neighbors[1] == rank_ + 1);
  } else {
    EXPECT(name_ == "Intercomm_merge");
    const int side = rank_ == 0 ? 0 : 1;
    MPI_Comm own = MPI_COMM_NULL;
    MPI_Comm both = MPI_COMM_NULL;
    MPI_Comm_split(comm_, side, rank_, &own);
    MPI_Intercomm_create(own, 0, comm_, 1 - side, 1, &both);
    MPI_Intercomm_merge(both, side, &made);
    MPI_Comm_free(&both);
    MPI_Comm_free(&own);
  }
  EXPECT(rank_in(made) == rank_ && size_of(made) == size_);
  MPI_Comm_free(&made);
}

}  // namespace dpuo::test
