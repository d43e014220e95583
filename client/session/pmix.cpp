#include "client/session/pmix.hpp"

#include <dlfcn.h>
#include <pmix.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <future>
#include <span>
#include <thread>

#include "common/sys/deadline.hpp"
#include "common/sys/error.hpp"
#include "common/text/text.hpp"

// PMIx's helper macros call into the library, which is not linked, so this file does without them.
namespace dpuo::client {
namespace {

using namespace std::chrono_literals;

struct FreeValue {
  void operator()(pmix_value_t* value) const {
    if (value->type == PMIX_BYTE_OBJECT) std::free(value->data.bo.bytes);
    std::free(value);
  }
};
using Value = std::unique_ptr<pmix_value_t, FreeValue>;

// Slurm applies its limit only once all of a node's ranks have come, so we apply it too.
int patience_in_seconds() {
  constexpr uint64_t kSlurmsDefault = 300;
  const auto seconds = parse_number(get_variable("SLURM_PMIX_TIMEOUT").value_or(""));
  return static_cast<int>(seconds > 0U && seconds <= uint64_t{INT32_MAX} ? *seconds
                                                                         : kSlurmsDefault);
}

void* open_library() {
  // Without a server, PMIx would quietly make each rank a job of its own.
  if (!get_variable("PMIX_NAMESPACE")) {
    fail(Errc::not_found,
         "this process was not started under PMIx. Use `srun --mpi=pmix` or prterun, or give "
         "dpuo_init() an allgather");
  }
  void* library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) fail(Errc::not_found, "cannot load PMIx: {}", dlerror());
  return library;
}

}  // namespace

struct Pmix::State {
  template <class Function>
  Function* find(const char* name) const {
    void* symbol = dlsym(library, name);
    if (symbol == nullptr) fail(Errc::version, "this PMIx lacks {}", name);
    return reinterpret_cast<Function*>(symbol);
  }

  void check(pmix_status_t status, const char* action) const {
    if (status != PMIX_SUCCESS) fail(Errc::system, "PMIx cannot {}: {}", action, explain(status));
  }

  // Null if there is none.
  [[nodiscard]] Value look_up(pmix_rank_t rank, const char* name, pmix_data_type_t type,
                              std::span<const pmix_info_t> directives = {}) const {
    pmix_proc_t process = self;
    process.rank = rank;
    pmix_key_t key{};
    std::snprintf(key, sizeof key, "%s", name);
    pmix_value_t* raw = nullptr;
    const pmix_status_t status = get(&process, key, directives.data(), directives.size(), &raw);
    if (status == PMIX_ERR_NOT_FOUND) return nullptr;
    check(status, "get a value");
    Value value(raw);
    if (value->type != type) fail(Errc::system, "PMIx gave {} an unexpected type", name);
    return value;
  }

  [[nodiscard]] Value value_of(pmix_rank_t rank, const char* name, pmix_data_type_t type) const {
    Value value = look_up(rank, name, type);
    if (!value) fail(Errc::system, "PMIx does not know {}", name);
    return value;
  }

  [[noreturn]] void give_up() const {
    fail(Errc::timeout, "not all ranks called dpuo_init() within {} s (SLURM_PMIX_TIMEOUT)",
         patience);
  }

  // The deadline is kept here, since servers differ in whether they keep PMIX_TIMEOUT.
  void meet(Deadline deadline) const {
    static const pmix_info_t kCollect{.key = PMIX_COLLECT_DATA,
                                      .value = {.type = PMIX_BOOL, .data = {.flag = true}}};
    using Promise = std::promise<pmix_status_t>;
    auto promise = std::make_unique<Promise>();
    std::future<pmix_status_t> result = promise->get_future();
    const auto done = [](pmix_status_t status, void* arg) {
      std::unique_ptr<Promise>(static_cast<Promise*>(arg))->set_value(status);
    };
    const pmix_status_t started = fence(nullptr, 0, &kCollect, 1, done, promise.get());
    if (started == PMIX_OPERATION_SUCCEEDED) return;
    check(started, "gather from all ranks");
    std::ignore = promise.release();  // now the callback's, which may come after the deadline
    if (result.wait_until(deadline.at()) == std::future_status::timeout) give_up();
    const pmix_status_t status = result.get();
    // Slurm's own limit runs out a moment after ours, and may come as a plain error.
    if (status != PMIX_SUCCESS && deadline.passed()) give_up();
    check(status, "gather from all ranks");
  }

  // On fewer nodes than TreeWidth, Slurm's tree fence returns without waiting for the other nodes.
  [[nodiscard]] Value await_record(pmix_rank_t rank, const char* key, Deadline deadline) const {
    const pmix_info_t refresh{.key = "pmix.get.refresh",  // older headers lack its name
                              .value = {.type = PMIX_BOOL, .data = {.flag = true}}};
    Value value = look_up(rank, key, PMIX_BYTE_OBJECT);
    while (!value) {
      if (deadline.passed()) give_up();
      std::this_thread::sleep_for(2ms);
      value = look_up(rank, key, PMIX_BYTE_OBJECT, {&refresh, 1});
    }
    return value;
  }

  void allgather(const void* send, char* recv, size_t bytes) const {
    static std::atomic<unsigned> round;
    pmix_key_t key{};
    std::snprintf(key, sizeof key, "dpuo.%u", round++);
    std::string own(static_cast<const char*>(send), bytes);
    pmix_value_t value{.type = PMIX_BYTE_OBJECT};
    value.data.bo = {own.data(), bytes};
    check(put(PMIX_GLOBAL, key, &value), "put a value");
    check(commit(), "commit");

    const Deadline deadline{std::chrono::seconds(patience)};
    meet(deadline);
    for (uint32_t rank = 0; rank < size; ++rank) {
      const Value theirs = await_record(rank, key, deadline);
      if (theirs->data.bo.size != bytes) fail(Errc::version, "rank {} runs another release", rank);
      std::memcpy(recv + rank * bytes, theirs->data.bo.bytes, bytes);
    }
  }

  void* library = open_library();  // never closed: PMIx leaves handlers behind
  decltype(PMIx_Init)* init = find<decltype(PMIx_Init)>("PMIx_Init");
  decltype(PMIx_Finalize)* finalize = find<decltype(PMIx_Finalize)>("PMIx_Finalize");
  decltype(PMIx_Put)* put = find<decltype(PMIx_Put)>("PMIx_Put");
  decltype(PMIx_Commit)* commit = find<decltype(PMIx_Commit)>("PMIx_Commit");
  decltype(PMIx_Fence_nb)* fence = find<decltype(PMIx_Fence_nb)>("PMIx_Fence_nb");
  decltype(PMIx_Get)* get = find<decltype(PMIx_Get)>("PMIx_Get");
  decltype(PMIx_Error_string)* explain = find<decltype(PMIx_Error_string)>("PMIx_Error_string");
  int patience = patience_in_seconds();
  pmix_proc_t self{};
  uint32_t size = 0;
  uint32_t local_rank = 0;
};

Pmix::Pmix() : state_(std::make_unique<State>()) {
  State& pmix = *state_;
  pmix.check(pmix.init(&pmix.self, nullptr, 0), "start");
  try {
    pmix.size = pmix.value_of(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32;
    pmix.local_rank = pmix.value_of(pmix.self.rank, PMIX_LOCAL_RANK, PMIX_UINT16)->data.uint16;
  } catch (...) {
    pmix.finalize(nullptr, 0);
    throw;
  }
}

Pmix::~Pmix() {
  state_->finalize(nullptr, 0);
}

dpuo_bootstrap Pmix::bootstrap() const {
  // Only our own C++ calls this, so its exception keeps PMIx's words.
  const auto allgather = [](const void* send, void* recv, size_t bytes, void* state) {
    static_cast<const State*>(state)->allgather(send, static_cast<char*>(recv), bytes);
    return 0;
  };
  return {state_->self.rank, state_->size, state_->local_rank, allgather, state_.get()};
}

}  // namespace dpuo::client
