// Hooks for the probes, and the receives of matched ones.
#include "client/mpi/hooks/arguments.hpp"
#include "client/mpi/hooks/hooks.hpp"

namespace dpuo::mpi {
namespace {

// Calls on_host(), or once(communicator, pattern, flag, status): a single time if there is a flag
// to set, and else until it has found a message.
int probe_with(int source, int tag, MPI_Comm handle, int* flag, MPI_Status* status,
               const auto& on_host, const auto& once) {
  return guarded(handle, [&] {
    Communicator* comm = Communicator::find(handle);
    const std::optional<Envelope> pattern = comm ? pattern_of(*comm, source, tag) : std::nullopt;
    if (!pattern || !active->offloads_messages() ||
        (status == nullptr && MPI_STATUS_IGNORE != nullptr))
      return on_host();
    MPI_Status own{};
    int found = 0;
    for (;; active->requests.pause()) {
      Lock lock(active->mutex);
      active->messages.tend();
      const int result = once(*comm, *pattern, &found, own);
      lock.unlock();
      if (result != MPI_SUCCESS) return result;
      if (found != 0 || flag != nullptr) break;
      // Waits as the host MPI does; the next turn then finds the message.
      if (!active->facts.threaded) host.Probe(source, tag, handle, MPI_STATUS_IGNORE);
    }
    if (flag != nullptr) *flag = found;
    if (found != 0) copy_status(own, status);
    return MPI_SUCCESS;
  });
}

int probe_once(Communicator& comm, const Envelope& pattern, int* found, MPI_Status& status) {
  return active->probes.look(comm, pattern, found, status);
}

int probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  return probe_with(
      source, tag, comm, nullptr, status, [&] { return host.Probe(source, tag, comm, status); },
      probe_once);
}

int iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  const auto on_host = [&] { return host.Iprobe(source, tag, comm, flag, status); };
  return flag == nullptr ? on_host()
                         : probe_with(source, tag, comm, flag, status, on_host, probe_once);
}

auto matching_into(MPI_Message* message) {
  return [message](Communicator& comm, const Envelope& pattern, int* found, MPI_Status& status) {
    return active->probes.match(comm, pattern, found, message, status);
  };
}

int mprobe(int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
  const auto on_host = [&] { return host.Mprobe(source, tag, comm, message, status); };
  if (message == nullptr) return on_host();
  return probe_with(source, tag, comm, nullptr, status, on_host, matching_into(message));
}

int improbe(int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message,
            MPI_Status* status) {
  const auto on_host = [&] { return host.Improbe(source, tag, comm, flag, message, status); };
  if (flag == nullptr || message == nullptr) return on_host();
  return probe_with(source, tag, comm, flag, status, on_host, matching_into(message));
}

// `Result` is a status, or a request for the non-blocking form.
template <auto kHost, class Count, class Result>
int receive_matched(void* buffer, Count count, MPI_Datatype type, MPI_Message* message,
                    Result* result) {
  constexpr bool kBlocks = std::is_same_v<Result, MPI_Status>;
  const auto on_host = [&] { return call_host<kHost>(buffer, count, type, message, result); };
  if (active == nullptr || message == nullptr || (!kBlocks && result == nullptr)) return on_host();
  Lock lock(active->mutex);
  const Probes::Matched* matched = active->probes.find(*message);
  if (matched == nullptr) {
    lock.unlock();
    return on_host();
  }
  return guarded(matched->comm->handle(), [&] {
    const Transfer receive(*matched->comm, active->datatypes, buffer, count, type,
                           matched->note.channel.envelope);
    if (receive.type == nullptr) return on_host();
    Posted posted =
        active->probes.receive(receive, kBlocks ? Form::blocking : Form::non_blocking, message);
    if constexpr (kBlocks) {
      lock.unlock();
      return posted.activity ? active->requests.wait_and_raise(*posted.activity, result)
                             : posted.result;
    } else {
      return active->requests.add(std::move(posted), result);
    }
  });
}

}  // namespace

void install_probes(const Loader& loader) {
  DPUO_HOOK(loader, Probe, probe);
  DPUO_HOOK(loader, Iprobe, iprobe);
  DPUO_HOOK(loader, Mprobe, mprobe);
  DPUO_HOOK(loader, Improbe, improbe);
  DPUO_BOTH_COUNTS(Mrecv, receive_matched, MPI_Status);
  DPUO_BOTH_COUNTS(Imrecv, receive_matched, MPI_Request);
}

}  // namespace dpuo::mpi
