#include "tests/unit/data/scenario.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "common/text/format.hpp"

namespace dpuo::test {
namespace {

void copy(const std::vector<char>& from, uint64_t start, std::vector<char>& to, Extent block) {
  std::copy_n(from.data() + start, block.bytes, to.data() + block.offset);
}

}  // namespace

Scenario::Scenario(Kind what, uint32_t size, uint64_t block_bytes, bool in_place, uint64_t seed)
    : kind(what), bytes(block_bytes), root(seed % size), ranks(size), random_(seed) {
  const Traits& traits = traits_of(kind);
  for (uint32_t rank = 0; rank < size; ++rank) {
    // Outside the alltoalls, ranks may differ in this.
    const bool chosen = traits.is_all_to_all() || (traits.rooted ? rank == root : rank % 3 != 2);
    ranks[rank].in_place = in_place && chosen && traits.in_place != InPlace::never;
  }
  if (traits.is_all_to_all()) {
    make_alltoall();
  } else if (traits.reduces) {
    make_reduction();
  } else if (traits.rooted) {
    make_rooted();
  } else {
    make_allgather();
  }
}

std::string Scenario::text() const {
  return sformat("{} of {} bytes on {} ranks, root {}{}", name_of(kind), bytes, ranks.size(), root,
                 ranks[root].in_place ? ", in place" : "");
}

std::vector<char> Scenario::random_bytes(size_t count) {
  std::vector<char> result(count + sizeof(uint64_t));
  for (uint64_t at = 0, word = random_(); at < count; at += sizeof word) {
    word = word * 6364136223846793005 + 1442695040888963407;
    std::memcpy(&result[at], &word, sizeof word);
  }
  result.resize(count);
  return result;
}

uint64_t Scenario::block_size() {
  if (kind != Kind::alltoallv && kind != Kind::allgatherv) return bytes;
  return random_() % 3 == 0 ? 0 : random_() % (bytes + 1);
}

std::vector<Extent> Scenario::arrange(const std::vector<uint64_t>& sizes,
                                      std::vector<char>& buffer) {
  const bool varied = kind == Kind::alltoallv || kind == Kind::allgatherv;
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (varied) std::shuffle(order.begin(), order.end(), random_);
  std::vector<Extent> blocks(sizes.size());
  uint64_t end = 0;
  for (const size_t index : order) {
    blocks[index] = {end + (varied ? random_() % 9 : 0), sizes[index]};
    end = blocks[index].offset + sizes[index];
  }
  buffer = random_bytes(end);
  return blocks;
}

void Scenario::make_alltoall() {
  const size_t size = ranks.size();
  std::vector<std::vector<uint64_t>> sent(size, std::vector<uint64_t>(size));
  auto received = sent;
  // Some ranks of an alltoallv have nothing to exchange.
  const size_t idle = kind == Kind::alltoallv && size > 2 ? random_() % (2 * size) : size;
  for (size_t from = 0; from < size; ++from) {
    for (size_t to = 0; to < size; ++to) {
      const uint64_t fresh = from == idle || to == idle ? 0 : block_size();
      received[to][from] = sent[from][to] = ranks[0].in_place && to < from ? sent[to][from] : fresh;
    }
  }
  for (size_t index = 0; index < size; ++index) {
    Rank& rank = ranks[index];
    rank.recv_blocks = arrange(received[index], rank.recv);
    rank.send_blocks = rank.in_place ? rank.recv_blocks : arrange(sent[index], rank.send);
    rank.expected = rank.recv;
  }
  for (size_t from = 0; from < size; ++from) {
    const Rank& sender = ranks[from];
    for (size_t to = 0; to < size; ++to) {
      copy(sender.in_place ? sender.recv : sender.send, sender.send_blocks[to].offset,
           ranks[to].expected, ranks[to].recv_blocks[from]);
    }
  }
}

void Scenario::make_allgather() {
  std::vector<uint64_t> sizes(ranks.size());
  for (uint64_t& size : sizes) size = block_size();
  for (Rank& rank : ranks) {
    rank.recv_blocks = arrange(sizes, rank.recv);
    rank.expected = rank.recv;
  }
  for (size_t from = 0; from < ranks.size(); ++from) {
    Rank& sender = ranks[from];
    std::vector<char> block = random_bytes(sizes[from]);
    for (Rank& rank : ranks) copy(block, 0, rank.expected, rank.recv_blocks[from]);
    if (sender.in_place) {
      copy(block, 0, sender.recv, sender.recv_blocks[from]);
    } else {
      sender.send = std::move(block);
    }
  }
}

void Scenario::make_rooted() {
  Rank& top = ranks[root];
  if (kind == Kind::bcast) {
    for (Rank& rank : ranks) rank.recv = random_bytes(bytes);
    for (Rank& rank : ranks) rank.expected = top.recv;
    return;
  }
  const std::vector<char> all = random_bytes(bytes * ranks.size());
  if (kind == Kind::gather) {
    top.recv = random_bytes(all.size());
    top.expected = all;
    if (top.in_place) copy(all, root * bytes, top.recv, {root * bytes, bytes});
  } else {
    top.send = all;
  }
  for (size_t index = 0; index < ranks.size(); ++index) {
    Rank& rank = ranks[index];
    if (rank.in_place) continue;
    std::vector<char>& own = kind == Kind::gather ? rank.send : rank.expected;
    own.resize(bytes);
    copy(all, index * bytes, own, {0, bytes});
    if (kind == Kind::scatter) rank.recv = random_bytes(bytes);
  }
}

void Scenario::make_reduction() {
  const bool scatters = kind == Kind::reduce_scatter_block;
  std::vector<char> sum(bytes * (scatters ? ranks.size() : 1));
  for (Rank& rank : ranks) {
    rank.send = random_bytes(sum.size());
    for (size_t at = 0; at < sum.size(); at += sizeof(uint32_t)) {
      uint32_t total = 0;
      uint32_t part = 0;
      std::memcpy(&total, &sum[at], sizeof total);
      std::memcpy(&part, &rank.send[at], sizeof part);
      total += part;
      std::memcpy(&sum[at], &total, sizeof total);
    }
  }
  for (size_t index = 0; index < ranks.size(); ++index) {
    if (kind == Kind::reduce && index != root) continue;
    Rank& rank = ranks[index];
    rank.recv = rank.in_place ? std::exchange(rank.send, {}) : random_bytes(bytes);
    rank.expected = rank.recv;
    copy(sum, scatters ? index * bytes : 0, rank.expected, {0, bytes});
  }
}

std::vector<Kind> all_kinds() {
  return {Kind::alltoall,  Kind::alltoallv,
          Kind::allgather, Kind::allgatherv,
          Kind::bcast,     Kind::gather,
          Kind::scatter,   Kind::allreduce,
          Kind::reduce,    Kind::reduce_scatter_block};
}

}  // namespace dpuo::test
