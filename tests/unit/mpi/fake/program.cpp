#include "tests/unit/mpi/fake/program.hpp"

#include <numeric>

namespace dpuo::fake {
namespace {

constexpr char kUnwritten = '.';
constexpr char kSpoilt = '!';

void require(bool holds, const char* fault) {
  if (!holds) throw std::logic_error(fault);
}

std::string contents(int label, int bytes) {
  std::string text(bytes, '\0');
  for (int i = 0; i < bytes; ++i) text[i] = static_cast<char>(label * 7 + i * 3 + 1);
  return text;
}

bool is_cancelled(const MPI_Status& status) {
  return status.bytes_and_cancelled[1] != 0;
}

}  // namespace

std::string& Program::new_buffer(std::string bytes) {
  return buffers_.emplace_back(std::move(bytes));
}

int Program::new_label(const Message& message) {
  log_.push_back(message);
  return world_.host.label[rank_] = static_cast<int>(log_.size()) - 1;
}

void Program::spoil(std::string& buffer) {
  std::ranges::fill(buffer, kSpoilt);
  spoilt_.push_back(&buffer);
}

bool Program::are_spoilt_buffers_untouched() const {
  return std::ranges::all_of(spoilt_, [](const std::string* buffer) {
    return buffer->find_first_not_of(kSpoilt) == std::string::npos;
  });
}

void Program::check_status(int send, const MPI_Status& status) const {
  const Message& sent = log_[send];
  require(status.MPI_SOURCE == sent.source && status.MPI_TAG == sent.tag, "a wrong envelope");
  require(mpi::bytes_in(status) == sent.bytes, "a wrong length");
}

void Program::send(Send how, int to, int tag, int bytes) {
  const mpi::Host& mpi = hooked();
  std::string& buffer = new_buffer(contents(new_label({rank_, tag, bytes}), bytes));
  if (how == Send::blocking) {
    mpi.Send(buffer.data(), bytes, MPI_BYTE, to, tag, world_.comm());
    return spoil(buffer);
  }
  MPI_Request request = MPI_REQUEST_NULL;
  const auto post =
      std::array{mpi.Isend, mpi.Issend, mpi.Send_init, mpi.Isend}[static_cast<size_t>(how)];
  post(buffer.data(), bytes, MPI_BYTE, to, tag, world_.comm(), &request);
  if (how == Send::persistent) mpi.Start(&request);
  if (how == Send::freed) return void(mpi.Request_free(&request));
  sends_.push_back({request, [this, &buffer](const MPI_Status& /*status*/) { spoil(buffer); }});
}

void Program::receive(Receive how, int source, int tag, int capacity) {
  const mpi::Host& mpi = hooked();
  const int label = new_label({});
  std::string& buffer = new_buffer(std::string(capacity, kUnwritten));
  const auto check = [this, label, &buffer](const MPI_Status& status) {
    const auto send = world_.host.send_of.find(label);
    require(is_cancelled(status) == (send == world_.host.send_of.end()),
            "a wrong word on cancelling");
    if (!is_cancelled(status)) check_status(send->second, status);
    std::string wanted =
        is_cancelled(status) ? "" : contents(send->second, log_[send->second].bytes);
    wanted.resize(buffer.size(), kUnwritten);
    require(buffer == wanted, "wrong data");
    spoil(buffer);
  };
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status{};
  if (how == Receive::probed) mpi.Probe(source, tag, world_.comm(), &status);
  if (how == Receive::matched) mpi.Mprobe(source, tag, world_.comm(), &message, &status);
  if (how == Receive::probed || how == Receive::matched) {
    check_status(world_.host.probed[rank_], status);
    capacity = static_cast<int>(mpi::bytes_in(status));
  }
  if (how == Receive::blocking) {
    mpi.Recv(buffer.data(), capacity, MPI_BYTE, source, tag, world_.comm(), &status);
    return check(status);
  }
  if (how == Receive::matched) {
    mpi.Imrecv(buffer.data(), capacity, MPI_BYTE, &message, &request);
  } else {
    (how == Receive::persistent ? mpi.Recv_init : mpi.Irecv)(buffer.data(), capacity, MPI_BYTE,
                                                             source, tag, world_.comm(), &request);
  }
  if (how == Receive::persistent) mpi.Start(&request);
  receives_.push_back({request, check});
}

bool Program::cancel(size_t later) {
  const auto place = receives_.end() - 1 - static_cast<ptrdiff_t>(later);
  MPI_Status status{};
  hooked().Cancel(&place->request);
  hooked().Wait(&place->request, &status);
  place->check(status);
  if (place->request != MPI_REQUEST_NULL) hooked().Request_free(&place->request);
  receives_.erase(place);
  return is_cancelled(status);
}

void Program::post_collective(Kind kind, int root) {
  constexpr int kBlock = World::kMinSize;
  const int salt = 100 + 10 * collectives_++;
  const auto input_of = [&](int rank) { return contents(salt + rank, kBlock * world_.size()); };
  std::string& input = new_buffer(input_of(rank_));
  std::string& result = new_buffer(
      kind == Kind::bcast && rank_ == root ? input : std::string(input.size(), kUnwritten));
  std::string wanted = result;
  if (kind == Kind::bcast) wanted = input_of(root);
  if (kind == Kind::allreduce) std::ranges::fill(wanted, 0);
  for (int peer = 0; peer < world_.size(); ++peer) {
    if (kind == Kind::allreduce)
      std::ranges::transform(wanted, input_of(peer), wanted.begin(), std::plus());
    if (kind == Kind::alltoall || (kind == Kind::gather && rank_ == root)) {
      input_of(peer).copy(&wanted[peer * kBlock], kBlock,
                          kind == Kind::alltoall ? rank_ * kBlock : 0);
    }
  }
  const mpi::Host& mpi = hooked();
  const auto all = static_cast<int>(input.size());
  MPI_Request request = MPI_REQUEST_NULL;
  const MPI_Comm comm = world_.comm();
  if (kind == Kind::bcast) mpi.Ibcast(result.data(), all, MPI_BYTE, root, comm, &request);
  if (kind == Kind::allreduce)
    mpi.Iallreduce(input.data(), result.data(), all, MPI_UINT8_T, MPI_SUM, comm, &request);
  if (kind == Kind::alltoall)
    mpi.Ialltoall(input.data(), kBlock, MPI_BYTE, result.data(), kBlock, MPI_BYTE, comm, &request);
  if (kind == Kind::gather)
    mpi.Igather(input.data(), kBlock, MPI_BYTE, result.data(), kBlock, MPI_BYTE, root, comm,
                &request);
  receives_.push_back({request, [this, &input, &result, wanted](const MPI_Status& /*status*/) {
                         require(result == wanted, "a wrong result of a collective");
                         spoil(input);
                         spoil(result);
                       }});
}

void Program::complete_both(int way) {
  receives_.insert(receives_.end(), sends_.begin(), sends_.end());
  sends_.clear();
  complete(receives_, way);
}

void Program::complete(std::vector<Pending>& pending, int way) {
  const mpi::Host& mpi = hooked();
  const auto count = static_cast<int>(pending.size());
  std::vector<MPI_Request> requests(count);
  std::ranges::transform(pending, requests.begin(), &Pending::request);
  std::vector<MPI_Status> statuses(count);
  std::vector<int> indices(count);
  for (int left = count, found = 0; left > 0; left -= found) {
    found = 1;
    // One by one, they go from the last, so that earlier ones are pending meanwhile.
    if (way < 3) indices[0] = left - 1;
    if (way >= 7) std::iota(indices.begin(), indices.end(), 0);
    if (way == 1) mpi.Test(&requests[left - 1], &found, statuses.data());
    if (way == 2) mpi.Request_get_status(requests[left - 1], &found, statuses.data());
    if (way == 0 || (way == 2 && found != 0)) mpi.Wait(&requests[left - 1], statuses.data());
    if (way == 3) mpi.Waitany(count, requests.data(), indices.data(), statuses.data());
    if (way == 4) mpi.Testany(count, requests.data(), indices.data(), &found, statuses.data());
    if (way == 5) mpi.Waitsome(count, requests.data(), &found, indices.data(), statuses.data());
    if (way == 6) mpi.Testsome(count, requests.data(), &found, indices.data(), statuses.data());
    if (way == 7) mpi.Waitall(count, requests.data(), statuses.data());
    if (way == 8) mpi.Testall(count, requests.data(), &found, statuses.data());
    if (way >= 7) found *= count;
    require(found >= 0 && (found == 0 || indices[0] >= 0), "a pending request was taken for none");
    for (int i = 0; i < found; ++i) {
      const auto check = std::exchange(pending[indices[i]].check, nullptr);
      require(check != nullptr, "a request completed twice");
      check(statuses[i]);
    }
  }
  for (MPI_Request& request : requests) {
    if (request != MPI_REQUEST_NULL) mpi.Request_free(&request);
  }
  pending.clear();
}

}  // namespace dpuo::fake
