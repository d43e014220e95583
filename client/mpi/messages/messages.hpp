#pragma once

#include <functional>

#include "client/mpi/core/stopwatch.hpp"
#include "client/mpi/messages/receiver.hpp"

namespace dpuo::mpi {

// What a post has made.
struct Posted {
  int result = MPI_SUCCESS;                // of the host MPI, which has raised it
  MPI_Request request = MPI_REQUEST_NULL;  // the host MPI's, if the program gets that
  ActivityPtr activity;                    // with a request, it only watches that
  SamplePtr sample;
};

// A rank's sends and receives, under the runtime's lock. Their envelopes are valid.
class Messages {
 public:
  // Makes a non-blocking or persistent call of the host MPI.
  using Post = std::function<int(MPI_Request*)>;
  struct Choice {
    Route route;
    SamplePtr sample;
  };

  Messages(Runtime& runtime, Datatypes& datatypes)
      : runtime_(runtime), datatypes_(datatypes), notes_(runtime.world) {}

  // By the rules alone.
  static Route route_of(const Transfer& send, SendMode mode);
  // For one run.
  Choice choose(const Transfer& send, SendMode mode, Form form);

  // Has on_host() make a send just as the program gave it, and counts it.
  int pass_on(const Transfer& send, Form form, Route route, const auto& on_host) {
    const bool has_note =
        send.bytes == 0 && send.type != nullptr && send.comm->may_hear_marker(send.envelope.peer);
    if (has_note) notes_.send(*send.comm, send.envelope);
    const int result = on_host();
    note_host_send(send, form, route, has_note, result);
    return result;
  }
  // `on_host` posts the program's send, and `marker`, if given, starts a persistent marker.
  Posted send(const Transfer& send, SendMode mode, Form form, Choice choice, const Post& on_host,
              const Post& marker = nullptr);
  // `on_host` posts or starts the program's receive.
  Posted receive(const Transfer& receive, Form form, const Post& on_host);
  // After the host MPI's blocking receive. Null if that is all.
  ActivityPtr received(const Transfer& receive, int result, const MPI_Status& status);
  // Either may be absent, for MPI_PROC_NULL. If `replaces`, they share one buffer.
  ActivityPtr exchange(Communicator& comm, std::optional<Transfer> send, Route route,
                       const std::optional<Transfer>& receive, bool replaces, Form form);

  // Takes over a request that the program has freed.
  void adopt(const ActivityPtr& activity, std::function<void(const Activity&)> at_end);
  [[nodiscard]] bool has_freed_receives() const { return freed_receives_ != 0; }
  // Does a bounded share of the work that no Wait or Test is asking for.
  void tend() {
    if (inbox.needs_tending() || !freed_.empty()) tend_if_due();
  }
  // A freed receive has no Wait, so it must be whole when a later message or a barrier suggests so.
  void settle_freed() {
    if (freed_receives_ != 0) await_arriving();
  }
  // For MPI_Finalize: whether no note is under way from here.
  bool flush() { return notes_.flush(); }
  void clear();

 private:
  ActivityPtr offload(const Transfer& send, Form form, const Post& marker);
  std::shared_ptr<char[]> room_for_copy(uint64_t bytes);
  Transfer packed_copy(const Transfer& send, std::shared_ptr<const void>& memory);
  void note_host_send(const Transfer& send, Form form, Route route, bool has_note, int result);
  void tend_if_due();
  void await_arriving();

  Runtime& runtime_;
  Datatypes& datatypes_;
  Notes notes_;
  Budget copies_{64 << 20, 64 << 10};
  uint64_t uncounted_sends_ = 0;
  std::deque<std::pair<ActivityPtr, std::function<void(const Activity&)>>> freed_;
  size_t freed_receives_ = 0;  // large ones
  std::vector<ReceiverPtr> arriving_;
  Clock::time_point next_tending_;

 public:
  Inbox inbox{notes_};
};

// Posts a transfer as it is, for callers that lack the program's own call.
int post_send(const Transfer& send, SendMode mode, MPI_Request* request);
int post_receive(const Transfer& receive, MPI_Request* request);

}  // namespace dpuo::mpi
