#include "tests/unit/mpi/fake/fake_mpi.hpp"

#include <algorithm>
#include <stdexcept>

namespace dpuo::fake {
namespace {

FakeMpi* world = nullptr;
MPI_Comm_delete_attr_function* delete_attribute = nullptr;

int& bytes_of(MPI_Status& status) {
  return status.bytes_and_cancelled[0];
}

bool covers(int source, int tag, const auto& message) {
  return (source == MPI_ANY_SOURCE || source == message.source) &&
         (tag == MPI_ANY_TAG || tag == message.tag);
}

void describe(const auto& message, MPI_Status* status) {
  if (status != MPI_STATUS_IGNORE)
    *status = {{static_cast<int>(message.bytes.size()), 0}, message.source, message.tag};
}

MPI_Status* at(MPI_Status* statuses, int index) {
  return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
}

}  // namespace

struct Calls {
  static int rank() { return world->scheduler_.current(); }
  static int size() { return world->ranks_; }
  static auto& attributes() { return world->attributes_; }
  static MPI_Request make_request() { return world->make_request(); }
  static void complete(MPI_Request request) { world->complete(request); }

  static void post_send(const void* from, int count, int to, int tag, MPI_Comm comm,
                        MPI_Request request, bool is_synchronous) {
    const auto context = static_cast<FakeMpi::Context>((comm - 1) % FakeMpi::kContexts);
    world->links_[{rank(), FakeMpi::handle_of(context, to)}].push_back(
        {rank(), tag, world->label[rank()],
         count == 0 ? "" : std::string(static_cast<const char*>(from), count), request,
         is_synchronous});
    world->scheduler_.may_pause();
  }

  static void post_receive(void* to, int source, int tag, MPI_Comm comm, MPI_Request request) {
    const FakeMpi::Receive receive{static_cast<char*>(to), source, tag, world->label[rank()],
                                   request};
    auto& [posted, unexpected] = world->queues_[comm];
    const auto found =
        std::ranges::find_if(unexpected, [&](const auto& one) { return covers(source, tag, one); });
    if (found == unexpected.end()) return posted.push_back(receive);
    world->match(receive, *found);
    unexpected.erase(found);
  }

  template <bool kSynchronous>
  static int isend(const void* from, int count, MPI_Datatype /*type*/, int to, int tag,
                   MPI_Comm comm, MPI_Request* request) {
    post_send(from, count, to, tag, comm, *request = make_request(), kSynchronous);
    return MPI_SUCCESS;
  }

  static int irecv(void* to, int /*count*/, MPI_Datatype /*type*/, int source, int tag,
                   MPI_Comm comm, MPI_Request* request) {
    post_receive(to, source, tag, comm, *request = make_request());
    return MPI_SUCCESS;
  }

  static int make_persistent(MPI_Request* handle, std::function<void(MPI_Request)> start) {
    FakeMpi::Request& request = world->requests_.at(*handle = make_request());
    request.is_active = false;
    request.start = std::move(start);
    return MPI_SUCCESS;
  }

  static int send_init(const void* from, int count, MPI_Datatype /*type*/, int to, int tag,
                       MPI_Comm comm, MPI_Request* request) {
    return make_persistent(
        request, [=](MPI_Request own) { post_send(from, count, to, tag, comm, own, false); });
  }

  static int recv_init(void* to, int /*count*/, MPI_Datatype /*type*/, int source, int tag,
                       MPI_Comm comm, MPI_Request* request) {
    return make_persistent(request,
                           [=](MPI_Request own) { post_receive(to, source, tag, comm, own); });
  }

  static int start(MPI_Request* handle) {
    FakeMpi::Request& request = world->requests_.at(*handle);
    if (std::exchange(request.is_active, true))
      throw std::logic_error("an active request was started");
    request.is_done = false;
    request.status = {};
    request.start(*handle);
    return MPI_SUCCESS;
  }

  // A handle that was freed throws.
  static bool is_active(MPI_Request handle) {
    return handle != MPI_REQUEST_NULL && world->requests_.at(handle).is_active;
  }
  static bool is_pending(MPI_Request handle) {
    return is_active(handle) && !world->requests_.at(handle).is_done;
  }

  static int get_status(MPI_Request handle, int* done, MPI_Status* status) {
    *done = is_pending(handle) ? 0 : 1;
    if (*done == 0) world->scheduler_.idle();
    if (*done != 0 && status != MPI_STATUS_IGNORE)
      *status = is_active(handle) ? world->requests_.at(handle).status : MPI_Status{};
    return MPI_SUCCESS;
  }

  static int test(MPI_Request* handle, int* done, MPI_Status* status) {
    get_status(*handle, done, status);
    if (*done == 0 || !is_active(*handle)) return MPI_SUCCESS;
    FakeMpi::Request& request = world->requests_.at(*handle);
    request.is_active = false;
    if (!request.start) world->requests_.erase(std::exchange(*handle, MPI_REQUEST_NULL));
    world->scheduler_.wake(rank());
    return MPI_SUCCESS;
  }

  static int test_up_to(int most, int count, MPI_Request* handles, int* found, int* indices,
                        MPI_Status* statuses) {
    *found = std::any_of(handles, handles + count, is_active) ? 0 : MPI_UNDEFINED;
    for (int i = 0, done = 0; i < count && *found < most; ++i) {
      if (!is_active(handles[i]) || is_pending(handles[i])) continue;
      test(&handles[i], &done, at(statuses, *found));
      indices[(*found)++] = i;
    }
    if (*found == 0) world->scheduler_.idle();
    return MPI_SUCCESS;
  }

  static int test_some(int count, MPI_Request* handles, int* found, int* indices,
                       MPI_Status* statuses) {
    return test_up_to(count, count, handles, found, indices, statuses);
  }

  static int test_any(int count, MPI_Request* handles, int* index, int* done, MPI_Status* status) {
    *index = MPI_UNDEFINED;
    test_up_to(1, count, handles, done, index, status);
    *done = *done != 0 ? 1 : 0;
    return MPI_SUCCESS;
  }

  static int test_all(int count, MPI_Request* handles, int* done, MPI_Status* statuses) {
    *done = std::any_of(handles, handles + count, is_pending) ? 0 : 1;
    if (*done == 0) world->scheduler_.idle();
    for (int i = 0; i < count && *done != 0; ++i) test(&handles[i], done, at(statuses, i));
    return MPI_SUCCESS;
  }

  static int until_done(const auto& attempt) {
    for (int done = 0; done == 0;) attempt(&done);
    return MPI_SUCCESS;
  }

  static int wait(MPI_Request* handle, MPI_Status* status) {
    return until_done([&](int* done) { test(handle, done, status); });
  }

  static int free(MPI_Request* handle) {
    world->requests_.at(*handle).is_freed = true;
    if (!is_pending(*handle)) world->requests_.erase(*handle);
    *handle = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
  }

  static int cancel(MPI_Request* handle) {
    auto& posted = world->queues_[FakeMpi::handle_of(FakeMpi::kProgram, rank())].posted;
    if (posted.remove_if([&](const auto& receive) { return receive.request == *handle; }) == 0)
      return MPI_SUCCESS;
    world->requests_.at(*handle).status.bytes_and_cancelled[1] = 1;
    complete(*handle);
    return MPI_SUCCESS;
  }

  static int improbe(int source, int tag, MPI_Comm comm, int* done, MPI_Message* message,
                     MPI_Status* status) {
    auto& unexpected = world->queues_[comm].unexpected;
    const auto found =
        std::ranges::find_if(unexpected, [&](const auto& one) { return covers(source, tag, one); });
    *done = found != unexpected.end() ? 1 : 0;
    if (*done == 0) world->scheduler_.idle();
    if (*done == 0) return MPI_SUCCESS;
    describe(*found, status);
    if (comm == FakeMpi::handle_of(FakeMpi::kProgram, rank())) world->probed[rank()] = found->label;
    if (message == nullptr) return MPI_SUCCESS;
    *message = world->matched_.empty() ? 1 : world->matched_.rbegin()->first + 1;
    world->matched_.emplace(*message, *found);
    unexpected.erase(found);
    return MPI_SUCCESS;
  }

  static int iprobe(int source, int tag, MPI_Comm comm, int* done, MPI_Status* status) {
    return improbe(source, tag, comm, done, nullptr, status);
  }

  static int imrecv(void* to, int /*count*/, MPI_Datatype /*type*/, MPI_Message* message,
                    MPI_Request* request) {
    world->match({static_cast<char*>(to), 0, 0, world->label[rank()], *request = make_request()},
                 world->matched_.extract(std::exchange(*message, MPI_MESSAGE_NULL)).mapped());
    return MPI_SUCCESS;
  }

  // Only notes are received this way, which are no concern of the reference.
  static int mrecv(void* to, int count, MPI_Datatype /*type*/, MPI_Message* message,
                   MPI_Status* /*status*/) {
    world->matched_.extract(*message).mapped().bytes.copy(static_cast<char*>(to), count);
    return MPI_SUCCESS;
  }

  static void install() {
    mpi::Host& host = mpi::host;
    host.Isend = isend<false>;
    host.Issend = isend<true>;
    host.Irecv = irecv;
    host.Send_init = send_init;
    host.Recv_init = recv_init;
    host.Start = start;
    host.Request_get_status = get_status;
    host.Test = test;
    host.Testany = test_any;
    host.Testsome = test_some;
    host.Testall = test_all;
    host.Wait = wait;
    host.Request_free = free;
    host.Cancel = cancel;
    host.Iprobe = iprobe;
    host.Improbe = improbe;
    host.Imrecv = imrecv;
    host.Mrecv = mrecv;
    host.Send = [](const void* from, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
      MPI_Request request = MPI_REQUEST_NULL;
      if (to != MPI_PROC_NULL) isend<false>(from, count, type, to, tag, comm, &request);
      return wait(&request, MPI_STATUS_IGNORE);
    };
    host.Recv = [](void* to, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                   MPI_Status* status) {
      MPI_Request request = MPI_REQUEST_NULL;
      irecv(to, count, type, source, tag, comm, &request);
      return wait(&request, status);
    };
    host.Probe = [](int source, int tag, MPI_Comm comm, MPI_Status* status) {
      return until_done([&](int* done) { iprobe(source, tag, comm, done, status); });
    };
    host.Mprobe = [](int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
      return until_done([&](int* done) { improbe(source, tag, comm, done, message, status); });
    };
    host.Waitall = [](int count, MPI_Request* handles, MPI_Status* statuses) {
      return until_done([&](int* done) { test_all(count, handles, done, statuses); });
    };
    host.Waitany = [](int count, MPI_Request* handles, int* index, MPI_Status* status) {
      return until_done([&](int* done) { test_any(count, handles, index, done, status); });
    };
    host.Waitsome = [](int count, MPI_Request* handles, int* found, int* indices,
                       MPI_Status* statuses) {
      for (*found = 0; *found == 0;) test_some(count, handles, found, indices, statuses);
      return MPI_SUCCESS;
    };
    // The rules give all of these to the DPU port.
    const auto refuse = [](auto... /*arguments*/) -> int {
      throw std::logic_error("a collective reached the host");
    };
    host.Ialltoall = refuse;
    host.Ibcast = refuse;
    host.Iallreduce = refuse;
    host.Igather = refuse;
  }
};

FakeMpi::FakeMpi(Scheduler& scheduler, int ranks)
    : label(ranks), probed(ranks), scheduler_(scheduler), ranks_(ranks) {
  world = this;
  Calls::install();
}

void FakeMpi::delete_attributes() {
  for (const auto& [comm, value] : attributes_) delete_attribute(comm, 0, value, nullptr);
}

// The lowest free handle, so that each is soon used again.
MPI_Request FakeMpi::make_request() {
  MPI_Request handle = 1;
  while (requests_.contains(handle)) ++handle;
  requests_.emplace(handle, Request{scheduler_.current()});
  return handle;
}

void FakeMpi::complete(MPI_Request handle) {
  Request& request = requests_.at(handle);
  request.is_done = true;
  if (request.rank >= 0) scheduler_.wake(request.rank);
  if (request.is_freed) requests_.erase(handle);
}

void FakeMpi::match(const Receive& receive, const Message& message) {
  send_of[receive.label] = message.label;
  const auto transfer = [this, receive, message] {
    std::ranges::copy(message.bytes, receive.buffer);
    describe(message, &requests_.at(receive.request).status);
    complete(receive.request);
    if (message.is_synchronous) complete(message.request);
  };
  message.is_synchronous ? transfers_.push_back(transfer) : transfer();
}

void FakeMpi::arrive(MPI_Comm comm, const Message& message) {
  scheduler_.wake((comm - 1) / kContexts);
  if (!message.is_synchronous) complete(message.request);
  auto& [posted, unexpected] = queues_[comm];
  const auto found = std::ranges::find_if(
      posted, [&](const Receive& one) { return covers(one.source, one.tag, message); });
  if (found == posted.end()) return unexpected.push_back(message);
  match(*found, message);
  posted.erase(found);
}

void FakeMpi::list_events(Events& events) {
  for (auto& link : links_) {
    if (link.second.empty()) continue;
    events.emplace_back([this, &link] {
      arrive(link.first.second, link.second.front());
      link.second.pop_front();
    });
  }
  for (auto transfer = transfers_.begin(); transfer != transfers_.end(); ++transfer) {
    events.emplace_back([this, transfer] {
      (*transfer)();
      transfers_.erase(transfer);
    });
  }
}

}  // namespace dpuo::fake

// The calls that have no hook. Every datatype is one byte, and every group the whole world.
using dpuo::fake::Calls;

extern "C" {

int PMPI_Comm_rank(MPI_Comm comm, int* rank) {
  *rank = comm == MPI_COMM_WORLD ? 0 : (comm - 1) / dpuo::fake::FakeMpi::kContexts;
  return MPI_SUCCESS;
}

int PMPI_Comm_size(MPI_Comm /*comm*/, int* size) {
  *size = Calls::size();
  return MPI_SUCCESS;
}

int PMPI_Comm_create_keyval(MPI_Comm_copy_attr_function* /*copy*/,
                            MPI_Comm_delete_attr_function* on_delete, int* /*key*/,
                            void* /*extra*/) {
  dpuo::fake::delete_attribute = on_delete;
  return MPI_SUCCESS;
}

int PMPI_Comm_set_attr(MPI_Comm comm, int /*key*/, void* value) {
  Calls::attributes()[comm] = value;
  return MPI_SUCCESS;
}

int PMPI_Comm_get_attr(MPI_Comm comm, int /*key*/, void* value, int* found) {
  *static_cast<void**>(value) = Calls::attributes().at(comm);
  *found = 1;
  return MPI_SUCCESS;
}

int PMPI_Comm_group(MPI_Comm /*comm*/, MPI_Group* /*group*/) {
  return MPI_SUCCESS;
}

int PMPI_Group_free(MPI_Group* /*group*/) {
  return MPI_SUCCESS;
}

int PMPI_Group_translate_ranks(MPI_Group /*from*/, int count, const int* ranks, MPI_Group /*to*/,
                               int* translated) {
  std::copy_n(ranks, count, translated);
  return MPI_SUCCESS;
}

int PMPI_Grequest_start(MPI_Grequest_query_function* /*query*/,
                        MPI_Grequest_free_function* /*free*/,
                        MPI_Grequest_cancel_function* /*cancel*/, void* /*state*/,
                        MPI_Request* request) {
  *request = Calls::make_request();
  return MPI_SUCCESS;
}

int PMPI_Grequest_complete(MPI_Request request) {
  Calls::complete(request);
  return MPI_SUCCESS;
}

int PMPI_Type_size(MPI_Datatype /*type*/, int* size) {
  *size = 1;
  return MPI_SUCCESS;
}

int PMPI_Type_size_x(MPI_Datatype /*type*/, MPI_Count* size) {
  *size = 1;
  return MPI_SUCCESS;
}

int PMPI_Type_get_extent_x(MPI_Datatype /*type*/, MPI_Count* lower_bound, MPI_Count* extent) {
  *lower_bound = 0;
  *extent = 1;
  return MPI_SUCCESS;
}

int PMPI_Type_get_true_extent_x(MPI_Datatype type, MPI_Count* lower_bound, MPI_Count* extent) {
  return PMPI_Type_get_extent_x(type, lower_bound, extent);
}

int PMPI_Type_get_envelope(MPI_Datatype /*type*/, int* /*integers*/, int* /*addresses*/,
                           int* /*types*/, int* combiner) {
  *combiner = MPI_COMBINER_NAMED;
  return MPI_SUCCESS;
}

int PMPI_Get_count(const MPI_Status* status, MPI_Datatype /*type*/, int* count) {
  *count = status->bytes_and_cancelled[0];
  return MPI_SUCCESS;
}

int PMPI_Status_set_elements_x(MPI_Status* status, MPI_Datatype /*type*/, MPI_Count count) {
  dpuo::fake::bytes_of(*status) = static_cast<int>(count);
  return MPI_SUCCESS;
}

int PMPI_Test_cancelled(const MPI_Status* status, int* cancelled) {
  *cancelled = status->bytes_and_cancelled[1];
  return MPI_SUCCESS;
}

// The programs are legal, so any error is a fault.
int PMPI_Add_error_class(int* /*error_class*/) {
  throw std::logic_error("the interposer made an error");
}

int PMPI_Comm_get_errhandler(MPI_Comm /*comm*/, MPI_Errhandler* /*handler*/) {
  throw std::logic_error("the interposer raised an error");
}

int PMPI_Abort(MPI_Comm /*comm*/, int /*code*/) {
  throw std::logic_error("the interposer ended the step");
}
}
