#include "client/ucc/arguments.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "client/api/describe.hpp"
#include "client/memory/cuda.hpp"
#include "client/ucc/scattered.hpp"

namespace dpuo::ucc {
namespace {

struct Datatype {
  uint64_t bytes;
  std::optional<dpuo_datatype> element;  // if the daemon can reduce it
};

// By UCC's index.
constexpr Datatype kDatatypes[] = {{1, DPUO_INT8},
                                   {2, DPUO_INT16},
                                   {4, DPUO_INT32},
                                   {8, DPUO_INT64},
                                   {16, {}},
                                   {1, DPUO_UINT8},
                                   {2, DPUO_UINT16},
                                   {4, DPUO_UINT32},
                                   {8, DPUO_UINT64},
                                   {16, {}},
                                   {2, {}},
                                   {4, DPUO_FLOAT},
                                   {8, DPUO_DOUBLE},
                                   {2, {}},
                                   {16, {}},
                                   {8, DPUO_FLOAT_COMPLEX},
                                   {16, DPUO_DOUBLE_COMPLEX},
                                   {32, {}}};
constexpr dpuo_op kOperations[] = {DPUO_SUM, DPUO_PROD, DPUO_MAX,  DPUO_MIN, DPUO_LAND,
                                   DPUO_LOR, DPUO_LXOR, DPUO_BAND, DPUO_BOR, DPUO_BXOR};

// The other ranks cannot know of it, and have chosen the DPU.
[[noreturn]] void refuse_mixed_memory() {
  fail(Errc::invalid, "a UCC collective has buffers in both host and device memory; use ucc=off");
}

// Null for a generic one.
const Datatype* find_datatype(uint64_t datatype) {
  const uint64_t index = datatype >> kDatatypeShift;
  const bool known = index << kDatatypeShift == datatype && index < std::size(kDatatypes);
  return known ? &kDatatypes[index] : nullptr;
}

bool can_reduce(const Datatype& type, unsigned op) {
  if (!type.element || op >= std::size(kOperations)) return false;
  if (*type.element >= DPUO_FLOAT_COMPLEX) return kOperations[op] <= DPUO_PROD;
  return *type.element < DPUO_FLOAT || kOperations[op] <= DPUO_MAX;
}

bool is_host_memory(const void* base, Memory memory) {
  if (memory != Memory::unknown) return memory == Memory::host;
  // We cannot tell ROCm's memory from the host's.
  static const bool has_rocm = dlsym(RTLD_DEFAULT, "hipMalloc") != nullptr;
  return !has_rocm && !(cuda::is_loaded() && cuda::find_allocation(base));
}

bool is_host_memory(const auto& buffer) {
  return is_host_memory(buffer.base, buffer.memory);
}

std::vector<uint64_t> numbers(const void* array, bool wide, size_t count) {
  if (wide)
    return {static_cast<const uint64_t*>(array), static_cast<const uint64_t*>(array) + count};
  return {static_cast<const uint32_t*>(array), static_cast<const uint32_t*>(array) + count};
}

// A buffer with a count and a displacement for each rank.
struct Listing {
  Listing(const CollArgs& args, const ListedBuffer& buffer, const Datatype& type, size_t ranks)
      : counts(numbers(buffer.counts, args.has(CollArgs::kWideCounts), ranks)),
        displacements(
            numbers(buffer.displacements, args.has(CollArgs::kWideDisplacements), ranks)) {
    for (size_t rank = 0; rank < ranks; ++rank) {
      bytes.push_back(std::min(counts[rank], kMaxBufferBytes + 1) * type.bytes);
      offsets.push_back(static_cast<int64_t>(displacements[rank] * type.bytes));
    }
  }

  // Without a base, the blocks may lie anywhere, with holes between them that no window can span.
  std::shared_ptr<const Scattered> serve_unless(const void* base) {
    return base == nullptr ? std::make_shared<const Scattered>(bytes, offsets) : nullptr;
  }

  std::vector<uint64_t> counts;
  std::vector<uint64_t> displacements;
  std::vector<uint64_t> bytes;
  std::vector<int64_t> offsets;
};

bool is_listed(const ListedBuffer& buffer) {
  return buffer.counts != nullptr && buffer.displacements != nullptr &&
         find_datatype(buffer.datatype) != nullptr && is_host_memory(buffer);
}

// Each pair of ranks chooses for its own block.
std::optional<Offload> split_alltoallv(const CollArgs& args, const Team& team) {
  const ListedBuffer& src = args.src.listed;
  const ListedBuffer& dst = args.dst.listed;
  if (args.has(CollArgs::kInPlace) || !is_listed(src) || !is_listed(dst)) return std::nullopt;
  const size_t ranks = team.group.members.size();
  Listing send(args, src, *find_datatype(src.datatype), ranks);
  Listing recv(args, dst, *find_datatype(dst.datatype), ranks);
  bool has_large_block = false;
  for (Listing* side : {&send, &recv}) {
    for (size_t peer = 0; peer < ranks; ++peer) {
      const auto together = [&] {
        return team.placement().blocks_between(static_cast<int>(team.group.rank),
                                               static_cast<int>(peer));
      };
      const bool is_large = peer != team.group.rank &&
                            policy::is_large(team.context->rules, traits_of(Kind::alltoallv),
                                             side->bytes[peer], together);
      (is_large ? side->counts : side->bytes)[peer] = 0;
      has_large_block |= is_large;
    }
  }
  if (!has_large_block) return std::nullopt;

  auto rest = std::make_unique<SmallBlocks>(SmallBlocks{{args},
                                                        std::move(send.counts),
                                                        std::move(recv.counts),
                                                        std::move(send.displacements),
                                                        std::move(recv.displacements)});
  CollArgs& small = rest->call.args;
  small.flags = (args.has(CollArgs::kPersistent) ? CollArgs::kPersistent : 0) |
                (args.has(CollArgs::kTimeout) ? CollArgs::kTimeout : 0) | CollArgs::kWideCounts |
                CollArgs::kWideDisplacements;
  small.mask = CollArgs::kHasFlags | (args.mask & CollArgs::kHasTag);
  small.src.listed.counts = rest->send_counts.data();
  small.src.listed.displacements = rest->send_displacements.data();
  small.dst.listed.counts = rest->recv_counts.data();
  small.dst.listed.displacements = rest->recv_displacements.data();
  const auto served_send = send.serve_unless(src.base);
  const auto served_recv = recv.serve_unless(dst.base);
  client::Description description =
      client::Describer(team.group)
          .alltoallv(src.base, send.bytes.data(), send.offsets.data(), dst.base, recv.bytes.data(),
                     recv.offsets.data());
  description.served_send = served_send;
  description.served_recv = served_recv;
  return Offload{std::move(description), std::move(rest)};
}

std::optional<client::Description> describe_allgatherv(const CollArgs& args, const Team& team) {
  const ListedBuffer& dst = args.dst.listed;
  const bool in_place = args.has(CollArgs::kInPlace);
  if (!is_listed(dst)) return std::nullopt;
  Listing recv(args, dst, *find_datatype(dst.datatype), team.group.members.size());
  if (*std::max_element(recv.bytes.begin(), recv.bytes.end()) < team.context->rules.min_size) {
    return std::nullopt;
  }
  if (!in_place && !is_host_memory(args.src.even)) refuse_mixed_memory();
  const auto served = recv.serve_unless(dst.base);
  client::Description description =
      client::Describer(team.group)
          .allgatherv(in_place ? DPUO_IN_PLACE : args.src.even.base, dst.base, recv.bytes.data(),
                      recv.offsets.data());
  description.served_recv = served;
  if (in_place) description.served_send = served;
  return description;
}

// For the kinds whose blocks all have one size.
std::optional<client::Description> describe_even(Kind kind, const CollArgs& args,
                                                 const Team& team) {
  const Traits& traits = traits_of(kind);
  const uint64_t ranks = team.group.members.size();
  if (traits.rooted && args.root >= ranks) return std::nullopt;
  const auto root = static_cast<uint32_t>(traits.rooted ? args.root : 0);
  const bool is_root = team.group.rank == root;
  const bool in_place = args.has(CollArgs::kInPlace) && (is_root || !traits.rooted);
  // UCC leaves that result in the middle of the buffer, and we would put it at the start.
  if (in_place && kind == Kind::reduce_scatter_block) return std::nullopt;

  // The buffer that tells the size is one that the rank always has.
  const bool by_src =
      kind == Kind::bcast || (kind == Kind::scatter ? is_root : traits.rooted && !is_root);
  const EvenBuffer& main = by_src ? args.src.even : args.dst.even;
  const EvenBuffer& other = by_src ? args.dst.even : args.src.even;
  const bool has_other = kind != Kind::bcast && !in_place && (is_root || !traits.rooted);
  const uint64_t shares = is_by_rank(by_src ? traits.send : traits.recv) ? ranks : 1;
  const Datatype* type = find_datatype(main.datatype);
  if (type == nullptr || main.count % shares != 0) return std::nullopt;
  if (kind == Kind::reduce_scatter_block && other.count != main.count * ranks) return std::nullopt;
  const uint64_t count = main.count / shares;
  const uint64_t bytes = std::min(count, kMaxBufferBytes + 1) * type->bytes;
  if (!policy::is_large(team.context->rules, traits, bytes,
                        [&] { return team.placement().most_blocks(); }) ||
      (traits.reduces && !can_reduce(*type, args.op))) {
    return std::nullopt;
  }
  // A root's second buffer is the one that the other ranks have too.
  if (!is_host_memory(has_other ? other : main)) return std::nullopt;
  if (has_other && !is_host_memory(main)) refuse_mixed_memory();

  const client::Describer describer(team.group);
  const void* send = in_place && kind != Kind::scatter ? DPUO_IN_PLACE : args.src.even.base;
  void* recv = in_place && kind == Kind::scatter ? DPUO_IN_PLACE : args.dst.even.base;
  if (kind == Kind::alltoall) return describer.alltoall(send, recv, bytes);
  if (kind == Kind::allgather) return describer.allgather(send, recv, bytes);
  if (kind == Kind::bcast) return describer.bcast(main.base, bytes, root);
  if (kind == Kind::gather) return describer.gather(send, recv, bytes, root);
  if (kind == Kind::scatter) return describer.scatter(send, recv, bytes, root);
  const dpuo_datatype element = type->element.value();
  const dpuo_op op = kOperations[args.op];
  if (kind == Kind::allreduce) return describer.allreduce(send, recv, count, element, op);
  if (kind == Kind::reduce) return describer.reduce(send, recv, count, element, op, root);
  return describer.reduce_scatter_block(send, recv, count, element, op);
}

}  // namespace

std::optional<Kind> kind_of(const CollArgs& args) {
  if ((args.mask & CollArgs::kHasActiveSet) != 0) return std::nullopt;
  constexpr std::pair<CollType, Kind> kKinds[] = {
      {CollType::allgather, Kind::allgather},
      {CollType::allgatherv, Kind::allgatherv},
      {CollType::allreduce, Kind::allreduce},
      {CollType::alltoall, Kind::alltoall},
      {CollType::alltoallv, Kind::alltoallv},
      {CollType::bcast, Kind::bcast},
      {CollType::gather, Kind::gather},
      {CollType::reduce, Kind::reduce},
      {CollType::reduce_scatter, Kind::reduce_scatter_block},
      {CollType::scatter, Kind::scatter}};
  for (const auto& pair : kKinds) {
    if (pair.first == args.type) return pair.second;
  }
  return std::nullopt;
}

std::optional<Offload> choose_offload(Kind kind, const CollArgs& args, const Team& team) {
  // A work buffer asks for a one-sided algorithm.
  if ((args.mask & CollArgs::kHasWorkBuffer) != 0) return std::nullopt;
  if (kind == Kind::alltoallv) return split_alltoallv(args, team);
  std::optional<client::Description> description =
      kind == Kind::allgatherv ? describe_allgatherv(args, team) : describe_even(kind, args, team);
  if (!description) return std::nullopt;
  description->copies_own_block = true;
  return Offload{std::move(*description)};
}

}  // namespace dpuo::ucc
