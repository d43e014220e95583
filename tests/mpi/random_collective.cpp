#include "tests/mpi/random_collective.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace dpuo::test {
namespace {

enum Kind {
  kAlltoall,
  kAlltoallv,
  kAllgather,
  kAllgatherv,
  kBcast,
  kGather,
  kScatter,
  kAlltoallw,
  kGatherv,
  kScatterv,
  kAllreduce,
  kReduce,
  kReduceScatterBlock,
  kReduceScatter,
  kKinds
};
constexpr const char* kNames[] = {"alltoall",
                                  "alltoallv",
                                  "allgather",
                                  "allgatherv",
                                  "bcast",
                                  "gather",
                                  "scatter",
                                  "alltoallw",
                                  "gatherv",
                                  "scatterv",
                                  "allreduce",
                                  "reduce",
                                  "reduce_scatter_block",
                                  "reduce_scatter"};

// Blocks are counted in units of four ints, which each of these types holds.
constexpr size_t kUnitBytes = 4 * sizeof(int);

MPI_Datatype make_unit_type(int shape) {
  const int backwards[] = {3, 2, 1, 0};
  const int offset = 2;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  if (shape == 0) MPI_Type_contiguous(4, MPI_INT, &type);
  if (shape == 1) MPI_Type_vector(2, 2, 3, MPI_INT, &type);
  if (shape == 2) MPI_Type_vector(2, 2, 2, MPI_INT, &type);
  if (shape == 3) MPI_Type_create_indexed_block(4, 1, backwards, MPI_INT, &type);
  if (shape == 4) MPI_Type_create_indexed_block(1, 4, &offset, MPI_INT, &type);
  if (shape == 5) {
    MPI_Datatype four = make_unit_type(0);
    MPI_Type_create_resized(four, 0, 6 * sizeof(int), &type);
    MPI_Type_free(&four);
  }
  MPI_Type_commit(&type);
  return type;
}

// Values are small, so that sums and products of up to eight ranks are exact in every type.
template <class Number>
void fill(std::vector<char>& memory, Random& random, bool product) {
  for (size_t at = 0; at < memory.size(); at += sizeof(Number)) {
    int drawn = product ? (random.one_in(40) ? 0 : 1) : random.below(8);
    if (product && sizeof(Number) > 1) drawn *= 1 + random.below(2);
    if (!std::is_unsigned_v<Number> && random.one_in(3)) drawn = -drawn;
    if (product && drawn == 0 && !std::is_integral_v<Number>) drawn = 1;  // no signed zeros
    const auto number = static_cast<Number>(drawn);
    std::memcpy(&memory[at], &number, sizeof number);
  }
}

struct Reducible {
  MPI_Datatype type;
  size_t size;
  void (*fill)(std::vector<char>&, Random&, bool);
  int operations;  // how many of the list below are defined on it
};

template <class Number>
Reducible reducible(MPI_Datatype type, int operations) {
  return {type, sizeof(Number), fill<Number>, operations};
}

}  // namespace

RandomCollective::RandomCollective(uint64_t seed, MPI_Comm comm, Types types)
    : shared_(seed),
      own_(Random(seed + 1 + rank_in()).next()),
      comm_(comm),
      types_(types),
      rank_(rank_in(comm)),
      size_(size_of(comm)),
      kind_(shared_.below(kKinds)),
      root_(shared_.below(size_)),
      in_place_(shared_.one_in(4)) {
  const bool scatters = kind_ == kScatter || kind_ == kScatterv;
  const bool rooted = kind_ == kGather || kind_ == kGatherv || scatters || kind_ == kReduce;
  if (kind_ == kBcast || (rooted && rank_ != root_)) in_place_ = false;
  if (kind_ >= kAllreduce) {
    prepare_reduction();
  } else {
    prepare_transfer();
  }
  if (in_place_) (scatters ? recv_ : send_).base = MPI_IN_PLACE;
}

// Empty, small, around 4 KiB, large, or longer than a chunk of the daemon's pipeline.
int RandomCollective::draw_units() {
  const int range = shared_.below(20);
  if (range < 2) return 0;
  if (range < 5) return 1 + shared_.below(100);
  if (range < 8) return 255 + shared_.below(3);
  return range < 19 ? 256 + shared_.below(2000) : 8000 + shared_.below(16000);
}

void RandomCollective::lay_out(Side& side, const Ints& units, bool uneven) {
  // The host MPIs, which are the reference, hang or err in an allgatherv with mixed datatypes.
  Random same_everywhere = shared_;
  Random& source = kind_ == kAllgatherv ? same_everywhere : own_;
  side.derived = source.one_in(2) && types_ == Types::any;
  side.type = side.derived ? make_unit_type(source.below(6)) : MPI_INT;
  side.displacements.resize(units.size());
  for (const int some : units) {
    side.counts.push_back(side.derived ? some : 4 * some);
    block_bytes_ = std::max(block_bytes_, some * kUnitBytes);
  }
  Ints order(units.size());
  std::iota(order.begin(), order.end(), 0);
  if (uneven) own_.shuffle(order);
  int end = 0;
  for (const int block : order) {
    side.displacements[block] = end + (uneven ? own_.below(5) : 0);
    end = side.displacements[block] + side.counts[block];
  }
  MPI_Aint lower_bound = 0;
  MPI_Aint extent = 0;
  MPI_Type_get_extent(side.type, &lower_bound, &extent);
  for (const int place : side.displacements)
    side.byte_displacements.push_back(static_cast<int>(place * extent));
  side.types.assign(units.size(), side.type);
  side.memory.resize((end + 2) * extent);
  for (char& byte : side.memory) byte = static_cast<char>(own_.next());
  side.base = side.memory.data();
}

void RandomCollective::prepare_transfer() {
  const int units = draw_units();
  const bool pairs = kind_ == kAlltoallv || kind_ == kAlltoallw;
  const bool scatters = kind_ == kScatter || kind_ == kScatterv;
  Ints send(kind_ == kAlltoall || pairs || scatters ? size_ : 1, units);
  Ints recv(kind_ == kBcast || scatters ? 1 : size_, units);
  const auto note_pair = [this](int a, int b, int some) {
    if (a == b || (rank_ != a && rank_ != b)) return;
    largest_for_others_ = std::max(largest_for_others_, some * kUnitBytes);
  };
  if (kind_ == kGatherv || kind_ == kScatterv) {
    Ints& each = scatters ? send : recv;
    for (int peer = 0; peer < size_; ++peer) note_pair(root_, peer, each[peer] = draw_units());
    (scatters ? recv : send)[0] = each[rank_];
  }
  if (kind_ == kAllgatherv) {
    for (int& some : recv) some = draw_units();
    send[0] = recv[rank_];
  }
  for (int a = 0; a < size_ && pairs; ++a) {
    for (int b = 0; b <= a; ++b) {
      // Open MPI 4 errs in an in-place alltoallv with an empty pair.
      const int forth = std::max(draw_units(), in_place_ ? 1 : 0);
      const int back = in_place_ || a == b ? forth : draw_units();
      note_pair(a, b, std::max(forth, back));
      if (rank_ == a) send[b] = forth, recv[b] = back;
      if (rank_ == b) send[a] = back, recv[a] = forth;
    }
  }
  lay_out(send_, send, pairs || kind_ == kScatterv);
  lay_out(recv_, recv, pairs || kind_ == kAllgatherv || kind_ == kGatherv);
}

void RandomCollective::prepare_reduction() {
  const MPI_Op operations[] = {MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_BAND,
                               MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR};
  const Reducible types[] = {reducible<int8_t>(MPI_INT8_T, 10),
                             reducible<uint8_t>(MPI_UNSIGNED_CHAR, 10),
                             reducible<int16_t>(MPI_SHORT, 10),
                             reducible<uint16_t>(MPI_UINT16_T, 10),
                             reducible<int32_t>(MPI_INT, 10),
                             reducible<uint32_t>(MPI_UNSIGNED, 10),
                             reducible<int64_t>(MPI_LONG_LONG, 10),
                             reducible<uint64_t>(MPI_UINT64_T, 10),
                             reducible<int32_t>(MPI_INTEGER, 7),
                             reducible<int64_t>(MPI_INTEGER8, 7),
                             reducible<float>(MPI_FLOAT, 4),
                             reducible<double>(MPI_DOUBLE, 4),
                             reducible<float>(MPI_REAL, 4),
                             reducible<double>(MPI_DOUBLE_PRECISION, 4),
                             {MPI_C_DOUBLE_COMPLEX, 2 * sizeof(double), fill<double>, 1},
                             {MPI_COMPLEX, 2 * sizeof(float), fill<float>, 1}};
  const Reducible& chosen = types[shared_.below(std::size(types))];
  op_ = operations[shared_.below(chosen.operations)];
  const auto draw_count = [&] {
    const auto count = static_cast<int>(draw_units() * kUnitBytes / chosen.size);
    return count + shared_.below(2);
  };
  Ints counts(kind_ == kAllreduce || kind_ == kReduce ? 1 : size_, draw_count());
  if (kind_ == kReduceScatter) std::generate(counts.begin(), counts.end(), draw_count);
  block_bytes_ = *std::max_element(counts.begin(), counts.end()) * chosen.size;
  result_bytes_ = counts[counts.size() == 1 ? 0 : rank_] * chosen.size;
  for (Side* side : {&send_, &recv_}) {
    side->type = chosen.type;
    side->counts = counts;
    side->memory.resize((std::accumulate(counts.begin(), counts.end(), 0) + 1) * chosen.size);
    chosen.fill(side->memory, own_, op_ == MPI_PROD);
    side->base = side->memory.data();
  }
}

bool RandomCollective::reaches(size_t min_size) const {
  const bool pairwise =
      kind_ == kAlltoallv || kind_ == kAlltoallw || kind_ == kGatherv || kind_ == kScatterv;
  if (in_place_ && (kind_ == kAlltoallv || kind_ == kAlltoallw)) return false;
  return size_ > 1 && (pairwise ? largest_for_others_ : block_bytes_) >= min_size;
}

void RandomCollective::start(MPI_Request* request) {
  MPI_Request waited = MPI_REQUEST_NULL;
  // MPICH 4.0 can crash in a blocking reduce, in place, at a root other than 0.
  if (request == nullptr && kind_ == kReduce && root_ != 0) request = &waited;
  make_call([&](auto blocking, auto non_blocking, auto /*persistent*/, auto... args) {
    EXPECT((request == nullptr ? blocking(args..., comm_)
                               : non_blocking(args..., comm_, request)) == MPI_SUCCESS);
  });
  free_types();
  MPI_Wait(&waited, MPI_STATUS_IGNORE);
}

void RandomCollective::prepare(MPI_Request* request) {
  make_call([&](auto /*blocking*/, auto /*non_blocking*/, auto persistent, auto... args) {
    EXPECT(persistent(args..., comm_, MPI_INFO_NULL, request) == MPI_SUCCESS);
  });
}

bool RandomCollective::can_restart() const {
#ifndef OPEN_MPI
  // MPICH itself, the reference, copies the root's block when the request is made.
  if (kind_ == kScatter || kind_ == kGather) return false;
#endif
  return true;
}

void RandomCollective::refill() {
  // Any of its own inputs in another order are inputs too.
  for (Side* side : {&send_, &recv_}) {
    if (side->first_contents.empty()) side->first_contents = side->memory;
    const size_t shift = side->memory.size() > kUnitBytes ? kUnitBytes : 0;
    std::rotate(side->first_contents.begin(), side->first_contents.begin() + shift,
                side->first_contents.end());
    std::copy(side->first_contents.begin(), side->first_contents.end(), side->memory.begin());
  }
}

void RandomCollective::free_types() {
  for (Side* side : {&send_, &recv_}) {
    if (side->derived) MPI_Type_free(&side->type);
  }
}

// Calls call(blocking form, non-blocking form, persistent form, arguments before the communicator).
template <class Call>
void RandomCollective::make_call(const Call& call) {
  const Side& s = send_;
  const Side& r = recv_;
  switch (kind_) {
    case kAlltoall:
      call(MPI_Alltoall, MPI_Ialltoall, FIND_PERSISTENT(Alltoall), s.base, s.counts[0], s.type,
           r.base, r.counts[0], r.type);
      break;
    case kAlltoallv:
      call(MPI_Alltoallv, MPI_Ialltoallv, FIND_PERSISTENT(Alltoallv), s.base, s.counts.data(),
           s.displacements.data(), s.type, r.base, r.counts.data(), r.displacements.data(), r.type);
      break;
    case kAllgather:
      call(MPI_Allgather, MPI_Iallgather, FIND_PERSISTENT(Allgather), s.base, s.counts[0], s.type,
           r.base, r.counts[0], r.type);
      break;
    case kAllgatherv:
      call(MPI_Allgatherv, MPI_Iallgatherv, FIND_PERSISTENT(Allgatherv), s.base, s.counts[0],
           s.type, r.base, r.counts.data(), r.displacements.data(), r.type);
      break;
    case kBcast:
      call(MPI_Bcast, MPI_Ibcast, FIND_PERSISTENT(Bcast), r.base, r.counts[0], r.type, root_);
      break;
    case kGather:
      call(MPI_Gather, MPI_Igather, FIND_PERSISTENT(Gather), s.base, s.counts[0], s.type, r.base,
           r.counts[0], r.type, root_);
      break;
    case kScatter:
      call(MPI_Scatter, MPI_Iscatter, FIND_PERSISTENT(Scatter), s.base, s.counts[0], s.type, r.base,
           r.counts[0], r.type, root_);
      break;
    case kAllreduce:
      call(MPI_Allreduce, MPI_Iallreduce, FIND_PERSISTENT(Allreduce), s.base, r.base, s.counts[0],
           s.type, op_);
      break;
    case kReduce:
      call(MPI_Reduce, MPI_Ireduce, FIND_PERSISTENT(Reduce), s.base, r.base, s.counts[0], s.type,
           op_, root_);
      break;
    case kAlltoallw:
      call(MPI_Alltoallw, MPI_Ialltoallw, FIND_PERSISTENT(Alltoallw), s.base, s.counts.data(),
           s.byte_displacements.data(), s.types.data(), r.base, r.counts.data(),
           r.byte_displacements.data(), r.types.data());
      break;
    case kGatherv:
      call(MPI_Gatherv, MPI_Igatherv, FIND_PERSISTENT(Gatherv), s.base, s.counts[0], s.type, r.base,
           r.counts.data(), r.displacements.data(), r.type, root_);
      break;
    case kScatterv:
      call(MPI_Scatterv, MPI_Iscatterv, FIND_PERSISTENT(Scatterv), s.base, s.counts.data(),
           s.displacements.data(), s.type, r.base, r.counts[0], r.type, root_);
      break;
    case kReduceScatter:
      call(MPI_Reduce_scatter, MPI_Ireduce_scatter, FIND_PERSISTENT(Reduce_scatter), s.base, r.base,
           s.counts.data(), s.type, op_);
      break;
    default:
      call(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block,
           FIND_PERSISTENT(Reduce_scatter_block), s.base, r.base, s.counts[0], s.type, op_);
  }
}

std::string RandomCollective::describe() const {
  // In place, a reduce-scatter leaves all but the first block undefined.
  std::vector<char> result = recv_.memory;
  if (kind_ >= kReduceScatterBlock && in_place_) result.resize(result_bytes_);
  char text[160];
  std::snprintf(text, sizeof text, "%s of %zu bytes, rank %d of %d, root %d%s: %016lx %016lx",
                kNames[kind_], block_bytes_, rank_, size_, root_, in_place_ ? ", in place" : "",
                digest(send_.memory), digest(result));
  return text;
}

}  // namespace dpuo::test
