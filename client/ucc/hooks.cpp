// What stands in for UCC's functions. A handle that we do not know is UCC's alone, as are those of
// the calls that UCC makes to itself.
#include <unordered_map>

#include "client/ucc/request.hpp"
#include "common/sys/last_words.hpp"

namespace dpuo::ucc {
namespace {

template <class Object>
class Table {
 public:
  void add(const void* handle, std::shared_ptr<Object> object) {
    const std::lock_guard lock(mutex_);
    by_handle_[handle] = std::move(object);
  }
  std::shared_ptr<Object> find(const void* handle) {
    const std::lock_guard lock(mutex_);
    const auto entry = by_handle_.find(handle);
    return entry != by_handle_.end() ? entry->second : nullptr;
  }
  std::shared_ptr<Object> take(const void* handle) {
    const std::lock_guard lock(mutex_);
    auto entry = by_handle_.extract(handle);
    return entry ? std::move(entry.mapped()) : nullptr;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<Object>> by_handle_;
};

// Never destroyed, since a program may call UCC from its own exit handlers.
template <class Object>
Table<Object>& table() {
  static auto& all = *new Table<Object>;
  return all;
}

Status guarded(Context& context, const auto& body) noexcept {
  try {
    return body();
  } catch (const std::exception& error) {
    return context.fail_with(error.what());
  }
}

Status context_progress(void* handle) {
  const Status status = own->context_progress(handle);
  const std::shared_ptr<Context> context = table<Context>().find(handle);
  if (!context) return status;
  return guarded(*context, [&] {
    context->progress();
    return status;
  });
}

Status context_destroy(void* handle) {
  if (const std::shared_ptr<Context> context = table<Context>().take(handle)) {
    try {
      context->report();
    } catch (const std::exception& error) {
      tell_user(error.what());
    }
  }
  return own->context_destroy(handle);
}

Status team_create_post(void** contexts, uint32_t count, const TeamParams* params, void** handle) {
  const Status status = own->team_create_post(contexts, count, params, handle);
  if (status != Status::ok || count != 1 || size_of(*params) < 2) return status;
  const std::shared_ptr<Context> context = table<Context>().find(*contexts);
  if (!context) return status;
  return guarded(*context, [&] {
    table<Team>().add(*handle, std::make_shared<Team>(context, *handle, size_of(*params)));
    return status;
  });
}

Status team_create_test(void* handle) {
  const Status status = own->team_create_test(handle);
  const std::shared_ptr<Team> team = status == Status::ok ? table<Team>().find(handle) : nullptr;
  return team ? guarded(*team->context, [&] { return team->meet(); }) : status;
}

Status team_destroy(void* handle) {
  table<Team>().take(handle);
  return own->team_destroy(handle);
}

Status collective_init(CollArgs* args, RequestHead** handle, void* team_handle) {
  const std::shared_ptr<Team> team = table<Team>().find(team_handle);
  const std::optional<Kind> kind = team && team->is_known() ? kind_of(*args) : std::nullopt;
  if (!kind) return own->collective_init(args, handle, team_handle);
  return guarded(*team->context, [&] {
    const uint64_t sequence = team->next_sequence++;
    std::optional<Offload> offload = choose_offload(*kind, *args, *team);
    if (!offload) {
      team->context->count(*kind, false);
      return own->collective_init(args, handle, team_handle);
    }
    const auto request = std::make_shared<Request>(*team, sequence, *args, std::move(*offload));
    const Status status = request->init_small_blocks(team_handle);
    if (status != Status::ok) return status;
    table<Request>().add(&request->head, request);
    *handle = &request->head;
    return status;
  });
}

Status collective_post(RequestHead* handle) {
  const std::shared_ptr<Request> request = table<Request>().find(handle);
  if (!request) return own->collective_post(handle);
  return guarded(*request->context, [&] { return request->post(); });
}

Status collective_finalize(RequestHead* handle) {
  if (!table<Request>().find(handle)) return own->collective_finalize(handle);
  if (status_of(*handle) == Status::in_progress) return Status::invalid;
  table<Request>().take(handle);
  return Status::ok;
}

Status collective_triggered_post(void* engine, Event* event) {
  const std::shared_ptr<Request> request = table<Request>().find(event->request);
  if (!request) return own->collective_triggered_post(engine, event);
  return request->context->fail_with(
      "an event cannot trigger a UCC collective on host memory that is offloaded; use ucc=off");
}

void install_hooks(const Loader& loader) {
  own = loader.own;
  *loader.gates = {.context_create = own->context_create,
                   .context_progress = context_progress,
                   .context_destroy = context_destroy,
                   .team_create_post = team_create_post,
                   .team_create_test = team_create_test,
                   .team_destroy = team_destroy,
                   .collective_init = collective_init,
                   .collective_post = collective_post,
                   .collective_finalize = collective_finalize,
                   .collective_triggered_post = collective_triggered_post};
}

}  // namespace

extern "C" __attribute__((visibility("default"))) Status dpuo_ucc_create_context_v1(
    const Loader* loader, void* library, const ContextParams* params, void* config, void** handle) {
  const Status status = loader->own->context_create(library, params, config, handle);
  if (status != Status::ok) return status;
  if ((params->mask & ContextParams::kHasOob) == 0) {
    tell_user("nothing of UCC is offloaded: its context has no out-of-band allgather.");
    return status;
  }
  if (params->oob.size < 2) return status;
  try {
    install_hooks(*loader);
    if (auto context = Context::attach(params->oob, *handle, loader->for_open_mpi)) {
      table<Context>().add(*handle, std::move(context));
    }
    return status;
  } catch (const std::exception& error) {
    if (params->oob.rank == 0) tell_user(error.what());
    let_srun_read();
    if (loader->for_open_mpi) end_open_mpi_job();
    own->context_destroy(*handle);
    return Status::failed;
  }
}

}  // namespace dpuo::ucc
