#include "client/bench/collective.hpp"

#include <algorithm>
#include <climits>

#include "client/bench/settings.hpp"
#include "client/bench/timing.hpp"
#include "common/sys/error.hpp"

namespace dpuo::bench {
namespace {

// Element `index` of a rank's send buffer: a small whole number, so that sums are exact.
float sent(size_t rank, size_t index) {
  return static_cast<float>((rank * 17 + index) % 251 + 1);
}

}  // namespace

Collective::Collective(const std::string& name, size_t block_bytes, MPI_Comm comm)
    : name_(name),
      kind_(static_cast<Kind>(std::find(kOperationNames.begin(), kOperationNames.end(), name) -
                              kOperationNames.begin())),
      comm_(comm),
      rank_(world_rank()),
      size_(world_size()),
      count_(static_cast<int>(block_bytes / sizeof(float))),
      counts_(size_, count_),
      offsets_(size_) {
  const size_t all = static_cast<size_t>(count_) * size_;
  if (all > INT_MAX)
    fail(Errc::limit, "blocks of {} bytes are too large for {} ranks", block_bytes, size_);
  for (int peer = 0; peer < size_; ++peer) offsets_[peer] = peer * count_;

  const auto is = [this](auto... kinds) { return ((kind_ == kinds) || ...); };
  const bool sends_to_each =
      is(Kind::alltoall, Kind::alltoallv, Kind::reduce_scatter_block, Kind::scatter);
  const bool receives_from_each =
      is(Kind::alltoall, Kind::alltoallv, Kind::allgather, Kind::allgatherv, Kind::gather);
  const bool receives =
      is(Kind::reduce, Kind::gather) ? rank_ == 0 : !is(Kind::bcast) || rank_ != 0;
  send_.resize(sends_to_each ? all : count_);
  if (receives) recv_.resize(receives_from_each ? all : count_);
  for (size_t i = 0; i < send_.size(); ++i) send_[i] = sent(rank_, i);
  // Some MPIs refuse equal buffers, even null ones with no elements.
  send_.reserve(1);
  recv_.reserve(1);
}

void Collective::post(Mode mode) {
  float* send = send_.data();
  float* recv = recv_.data();
  MPI_Datatype type = MPI_FLOAT;
  const auto call = [this](auto function, auto... args) { function(args..., comm_, &request_); };
  switch (kind_) {
    case Kind::alltoall:
      return call(DPUO_MPI(mode, MPI_Ialltoall), send, count_, type, recv, count_, type);
    case Kind::alltoallv:
      return call(DPUO_MPI(mode, MPI_Ialltoallv), send, counts_.data(), offsets_.data(), type, recv,
                  counts_.data(), offsets_.data(), type);
    case Kind::allgather:
      return call(DPUO_MPI(mode, MPI_Iallgather), send, count_, type, recv, count_, type);
    case Kind::allgatherv:
      return call(DPUO_MPI(mode, MPI_Iallgatherv), send, count_, type, recv, counts_.data(),
                  offsets_.data(), type);
    case Kind::bcast:
      return call(DPUO_MPI(mode, MPI_Ibcast), rank_ == 0 ? send : recv, count_, type, 0);
    case Kind::allreduce:
      return call(DPUO_MPI(mode, MPI_Iallreduce), send, recv, count_, type, MPI_SUM);
    case Kind::reduce:
      return call(DPUO_MPI(mode, MPI_Ireduce), send, recv, count_, type, MPI_SUM, 0);
    case Kind::reduce_scatter_block:
      return call(DPUO_MPI(mode, MPI_Ireduce_scatter_block), send, recv, count_, type, MPI_SUM);
    case Kind::gather:
      return call(DPUO_MPI(mode, MPI_Igather), send, count_, type, recv, count_, type, 0);
    case Kind::scatter:
      return call(DPUO_MPI(mode, MPI_Iscatter), send, count_, type, recv, count_, type, 0);
    case Kind::exchange:
      call(DPUO_MPI(mode, MPI_Irecv), recv, count_, type, (rank_ + size_ - 1) % size_,
           tag_of(mode));
      DPUO_MPI(mode, MPI_Isend)
      (send, count_, type, (rank_ + 1) % size_, tag_of(mode), comm_, &send_request_);
      return;
  }
}

void Collective::wait(Mode mode) {
  DPUO_MPI(mode, MPI_Wait)(&request_, MPI_STATUS_IGNORE);
  if (kind_ == Kind::exchange) DPUO_MPI(mode, MPI_Wait)(&send_request_, MPI_STATUS_IGNORE);
}

void Collective::run_blocking() {
  if (kind_ == Kind::bcast) {
    MPI_Bcast(rank_ == 0 ? send_.data() : recv_.data(), count_, MPI_FLOAT, 0, comm_);
  } else {
    MPI_Allgatherv(send_.data(), count_, MPI_FLOAT, recv_.data(), counts_.data(), offsets_.data(),
                   MPI_FLOAT, comm_);
  }
}

float Collective::expected(size_t index) const {
  const size_t own_block = static_cast<size_t>(rank_) * count_;
  switch (kind_) {
    case Kind::alltoall:
    case Kind::alltoallv:
    case Kind::scatter:
      return sent(index / count_, own_block + index % count_);
    case Kind::allgather:
    case Kind::allgatherv:
    case Kind::bcast:
    case Kind::gather:
      return sent(index / count_, index % count_);
    case Kind::exchange:
      return sent((rank_ + size_ - 1) % size_, index);
    default:
      break;
  }
  const size_t first = kind_ == Kind::reduce_scatter_block ? own_block : 0;
  float sum = 0;
  for (int rank = 0; rank < size_; ++rank) sum += sent(rank, first + index);
  return sum;
}

void Collective::clear() {
  std::fill(recv_.begin(), recv_.end(), 0.0F);
}

void Collective::check(Mode mode) {
  clear();
  post(mode);
  wait(mode);
  verify(mode);
}

void Collective::verify(Mode mode) const {
  for (size_t i = 0; i < recv_.size(); ++i) {
    if (recv_[i] != expected(i)) {
      fail(Errc::invalid, "rank {}: wrong data from {} {}: element {} is {}, not {}", rank_,
           mode == Mode::host ? "the host's" : "the offloaded", name_, i, recv_[i], expected(i));
    }
  }
}

}  // namespace dpuo::bench
