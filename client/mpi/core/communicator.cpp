#include "client/mpi/core/communicator.hpp"

#include <new>
#include <numeric>
#include <utility>

namespace dpuo::mpi {
namespace {

// The attribute's value. Pending operations share the ownership.
using Holder = std::shared_ptr<Communicator>;

int attribute_key = MPI_KEYVAL_INVALID;
Communicator* known_world = nullptr;  // null unless we offload
thread_local MPI_Comm not_duplicated = MPI_COMM_NULL;
thread_local Communicator::Freeing* freeing = nullptr;

// Saves asking the MPI for the attribute at every call. A handle can be reused, so a thread trusts
// its last answer only until any communicator is freed.
struct LastFound {
  MPI_Comm handle = MPI_COMM_NULL;
  Communicator* communicator = nullptr;
  uint64_t frees = 0;
};
thread_local LastFound last_found;
std::atomic<uint64_t> frees{0};

std::vector<int> translate(MPI_Comm comm, const std::vector<int>& ranks) {
  std::vector<int> translated(ranks.size());
  MPI_Group members = MPI_GROUP_NULL;
  MPI_Group everyone = MPI_GROUP_NULL;
  check(PMPI_Comm_group(comm, &members), "MPI_Comm_group");
  check(PMPI_Comm_group(MPI_COMM_WORLD, &everyone), "MPI_Comm_group");
  check(PMPI_Group_translate_ranks(members, static_cast<int>(ranks.size()), ranks.data(), everyone,
                                   translated.data()),
        "MPI_Group_translate_ranks");
  PMPI_Group_free(&members);
  PMPI_Group_free(&everyone);
  return translated;
}

}  // namespace

uint64_t derive_tag(uint64_t parent, uint64_t index) {
  return mix(mix(0, parent), index);
}

std::vector<int> world_ranks(MPI_Comm comm) {
  std::vector<int> ranks(size_of(comm));
  std::iota(ranks.begin(), ranks.end(), 0);
  return comm == MPI_COMM_WORLD ? ranks : translate(comm, ranks);
}

Communicator::Communicator(Runtime& owner, uint64_t tag)
    : runtime(owner),
      has_notes(owner.offloads_messages()),
      routes(owner.profile),
      ledger(owner.stalls != nullptr ? owner.stalls->open_ledger(tag) : std::make_shared<Ledger>()),
      tag_(tag) {}

Communicator::~Communicator() {
  if (group_ && runtime.dpu != nullptr) runtime.dpu->forget(*group_);
  if (runtime.stalls != nullptr) runtime.stalls->close_ledger(tag_);
}

void Communicator::adopt_world(Runtime& runtime) {
  check(PMPI_Comm_create_keyval(on_duplicate, on_free, &attribute_key, nullptr),
        "MPI_Comm_create_keyval");
  Holder made = std::make_shared<Communicator>(runtime, 0);
  check(PMPI_Comm_set_attr(MPI_COMM_WORLD, attribute_key, new Holder(made)), "MPI_Comm_set_attr");
  made->bind(MPI_COMM_WORLD);
  known_world = made.get();
}

void Communicator::adopt(Runtime& runtime, MPI_Comm comm, uint64_t tag) {
  auto holder = std::make_unique<Holder>(std::make_shared<Communicator>(runtime, tag));
  check(PMPI_Comm_set_attr(comm, attribute_key, holder.release()), "MPI_Comm_set_attr");
}

void Communicator::forget_all() {
  known_world = nullptr;
}

Communicator* Communicator::find(MPI_Comm comm) {
  if (comm == MPI_COMM_WORLD) return known_world;
  if (known_world == nullptr || comm == MPI_COMM_NULL) return nullptr;
  for (const Freeing* one = freeing; one != nullptr; one = one->outer_) {
    if (one->known_ && one->known_->handle_ == comm) return one->known_.get();
  }
  LastFound& last = last_found;
  if (last.handle == comm && last.frees == frees) return last.communicator;
  Holder* holder = nullptr;
  int found = 0;
  PMPI_Comm_get_attr(comm, attribute_key, static_cast<void*>(&holder), &found);
  if (found == 0) return nullptr;
  if ((*holder)->handle_ == MPI_COMM_NULL) (*holder)->bind(comm);
  last = {comm, holder->get(), frees};
  return last.communicator;
}

// Not at creation: the copy callback is not told the new handle.
void Communicator::bind(MPI_Comm comm) {
  const std::lock_guard lock(runtime.mutex);
  if (handle_ != MPI_COMM_NULL) return;
  PMPI_Comm_rank(comm, &rank_);
  PMPI_Comm_size(comm, &size_);
  handle_ = comm;
}

uint64_t Communicator::next_child_tag() {
  return derive_tag(tag_, ++children_);
}

client::Group& Communicator::group() {
  if (!group_) {
    const std::vector<int> ranks = world_ranks(handle_);
    group_ = runtime.dpu->make_group({ranks.begin(), ranks.end()}, tag_);
  }
  return *group_;
}

const policy::Placement& Communicator::placement() {
  if (!placement_) {
    std::vector<uint32_t> hosts;
    for (const int member : world_ranks(handle_)) hosts.push_back(runtime.host_of[member]);
    placement_.emplace(hosts);
  }
  return *placement_;
}

const Neighbors& Communicator::neighbors() {
  return neighbors_ ? *neighbors_ : neighbors_.emplace(handle_.load());
}

// One at a time, since an MPI may search the whole world for each.
uint32_t Communicator::world_rank(int peer) {
  if (this == known_world) return peer;
  const std::lock_guard lock(runtime.mutex);
  if (world_ranks_.empty()) world_ranks_.assign(size_, MPI_UNDEFINED);
  int& known = world_ranks_[peer];
  if (known == MPI_UNDEFINED) known = translate(handle_, {peer}).front();
  return known;
}

bool Communicator::is_on_other_host(int peer) {
  return runtime.is_on_other_host(world_rank(peer));
}

Communicator::Freeing::Freeing(const MPI_Comm& comm) : variable_(comm), outer_(freeing) {
  if (Communicator* known = find(comm)) known_ = known->keep();
  // A pending receive may yet hear from any member.
  if (known_ && known_.use_count() > 2) {
    const std::lock_guard lock(known_->runtime.mutex);
    known_->world_ranks_ = world_ranks(comm);
  }
  freeing = this;
}

Communicator::Freeing::~Freeing() {
  freeing = outer_;
  if (known_ && variable_ == MPI_COMM_NULL) known_->handle_ = MPI_COMM_NULL;
  ++frees;
}

Communicator::NoDuplicate::NoDuplicate(MPI_Comm parent)
    : outer_(std::exchange(not_duplicated, parent)) {}

Communicator::NoDuplicate::~NoDuplicate() {
  not_duplicated = outer_;
}

// MPI runs this inside every form of MPI_Comm_dup, the non-blocking ones too.
int Communicator::on_duplicate(MPI_Comm parent, int /*key*/, void* /*extra*/, void* value,
                               void* copy, int* flag) {
  *flag = 0;
  if (parent == not_duplicated) return MPI_SUCCESS;
  try {
    Communicator& known = **static_cast<Holder*>(value);
    Holder made = std::make_shared<Communicator>(known.runtime, known.next_child_tag());
    // An MPI may pass hints on to a duplicate.
    made->has_notes = known.has_notes;
    made->offloads_sends = known.offloads_sends;
    *static_cast<Holder**>(copy) = new Holder(std::move(made));
    *flag = 1;
    return MPI_SUCCESS;
  } catch (const std::bad_alloc&) {
    return MPI_ERR_NO_MEM;
  }
}

int Communicator::on_free(MPI_Comm /*comm*/, int /*key*/, void* value, void* /*extra*/) {
  const std::unique_ptr<Holder> holder(static_cast<Holder*>(value));
  if (freeing == nullptr || freeing->known_ != *holder) (*holder)->handle_ = MPI_COMM_NULL;
  ++frees;
  return MPI_SUCCESS;
}

}  // namespace dpuo::mpi
