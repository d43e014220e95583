#include "tests/unit/mpi/fake/fake_dpus.hpp"

#include <cstring>
#include <numeric>

namespace dpuo::fake {

using State = mpi::Run::State;

class FakeDpus::FakeRun final : public mpi::Run {
 public:
  FakeRun(FakeDpus& all, int rank, std::shared_ptr<Half> half)
      : all_(all), rank_(rank), half_(std::move(half)) {}

  State state() override { return half_->state; }
  State confirmation() override { return half_->confirmation; }
  Match match() override { return half_->match; }
  void inquire(bool withdraw) override {
    half_->inquiry = withdraw;
    all_.scheduler_.wake(rank_);
  }
  void replace(std::shared_ptr<char[]> copy) override {
    if (half_->state != State::pending || all_.has_failed_ ||
        all_.is_whole(all_.operations_.at(half_->work.id)))
      return;
    ++all_.sends_replaced;
    half_->work.description.send = copy.get();
    half_->copy = std::move(copy);
    half_->state = State::withdrawn;
  }

 private:
  FakeDpus& all_;
  int rank_;
  std::shared_ptr<Half> half_;
};

class FakeDpus::Port final : public mpi::Dpu, public mpi::Wires {
 public:
  Port(FakeDpus& all, int rank) : all_(all), rank_(rank) {}

  mpi::RunPtr start(const mpi::Work& work) override {
    const auto half = std::make_shared<Half>(Half{work});
    std::shared_ptr<Half>& place = all_.operations_[work.id][rank_];
    if (place && !all_.has_failed_) throw std::logic_error("two operations share an id");
    place = half;
    return std::make_unique<FakeRun>(all_, rank_, half);
  }
  client::Group make_group(std::vector<uint32_t> members, uint64_t tag) override {
    return {std::move(members), static_cast<uint32_t>(rank_), tag};
  }
  void forget(const client::Group& /*group*/) override {}
  void progress() override {
    if (all_.scheduler_.current() == rank_) all_.scheduler_.idle();
  }
  void give_up(const std::string& cause) override {
    if (!failure_) failure_.emplace(Errc::closed, cause);
    for (const auto& [id, halves] : all_.operations_) {
      if (!halves.contains(rank_)) continue;
      for (State* state : {&halves.at(rank_)->state, &halves.at(rank_)->confirmation}) {
        if (*state == State::pending) *state = State::lost;
      }
    }
    all_.scheduler_.wake(rank_);
  }
  [[nodiscard]] const Error* failure() const override { return failure_ ? &*failure_ : nullptr; }
  [[nodiscard]] Reach reach() const override { return {}; }

  void send(uint32_t to, const Frame& frame) override {
    ++all_.frames_sent;
    all_.wires_[{rank_, to}].push_back(frame);
  }
  bool is_full() override { return false; }

  // As a session, it notices a silent daemon only while it waits for that.
  [[nodiscard]] bool is_waiting() const {
    return std::ranges::any_of(all_.operations_, [this](const auto& entry) {
      return entry.second.contains(rank_) && entry.second.at(rank_)->confirmation == State::pending;
    });
  }

  std::optional<mpi::SurvivingDpu> surviving;
  bool has_taken_over = false;

 private:
  FakeDpus& all_;
  int rank_;
  std::optional<Error> failure_;
};

FakeDpus::FakeDpus(Scheduler& scheduler, int ranks, bool survive) : scheduler_(scheduler) {
  for (int rank = 0; rank < ranks; ++rank) {
    Port& port = *ports_.emplace_back(std::make_unique<Port>(*this, rank));
    if (survive)
      port.surviving.emplace(port, port,
                             [&port](const std::string& /*cause*/) { port.has_taken_over = true; });
  }
}

FakeDpus::~FakeDpus() = default;

mpi::Dpu& FakeDpus::port_of(int rank) {
  Port& port = *ports_[rank];
  return port.surviving ? static_cast<mpi::Dpu&>(*port.surviving) : port;
}

bool FakeDpus::is_whole(const Halves& halves) const {
  return !halves.empty() &&
         halves.size() == (halves.begin()->second->work.group != nullptr ? ports_.size() : 2);
}

bool FakeDpus::has_stray_half() const {
  return !has_failed_ && std::ranges::any_of(operations_, [this](const auto& entry) {
    const Halves& halves = entry.second;
    return !halves.empty() && !is_whole(halves) && halves.begin()->second->inquiry != true;
  });
}

// Writes one rank's result. All buffers are contiguous bytes, and a reduction is their sum.
void FakeDpus::move(const Halves& halves, int rank) {
  const client::Description& to = halves.at(rank)->work.description;
  const Kind kind = to.operation.kind;
  auto* result = static_cast<char*>(to.recv);
  if (kind == Kind::allreduce) std::memset(result, 0, to.operation.recv.bytes());
  for (const auto& [peer, half] : halves) {
    const client::Description& from = half->work.description;
    const auto* input = static_cast<const char*>(from.send);
    const uint64_t bytes = from.operation.send.bytes();
    if (to.operation.recv.bytes() == 0 || bytes == 0) continue;
    if (kind == Kind::allreduce) {
      std::transform(input, input + bytes, result, result, std::plus());
    } else if (kind == Kind::alltoall) {
      const uint64_t block = bytes / halves.size();
      std::memcpy(result + peer * block, input + rank * block, block);
    } else {
      std::memcpy(result + (kind == Kind::gather ? peer * bytes : 0), input, bytes);
    }
  }
}

void FakeDpus::fail() {
  has_failed_ = true;
  for (const auto& [id, halves] : operations_) {
    for (const auto& [rank, half] : halves) {
      const client::Description& description = half->work.description;
      if (is_whole(halves) && !half->has_moved && description.operation.recv.bytes() != 0) {
        *static_cast<char*>(description.recv) = '?';
      }
    }
  }
}

void FakeDpus::list_events(Events& events, const OperationId& id, Halves& halves, int rank) {
  const std::shared_ptr<Half> half = halves.at(rank);
  const bool whole = is_whole(halves);
  const auto add = [&](auto change) {
    events.emplace_back([this, rank, change] {
      change();
      scheduler_.wake(rank);
    });
  };
  if (half->inquiry && half->state == State::pending) {
    add([this, half, whole, id, rank] {
      const bool withdraws = *std::exchange(half->inquiry, std::nullopt);
      half->match = whole ? mpi::Run::Match::matched : mpi::Run::Match::unmatched;
      if (whole || !withdraws) return;
      half->state = half->confirmation = State::withdrawn;
      operations_.at(id).erase(rank);
    });
  }
  if (!whole) return;
  const auto has_result = [](const auto& entry) {
    return entry.second->has_moved || entry.second->work.description.operation.recv.bytes() == 0;
  };
  if (!has_result(std::pair(rank, half))) {
    add([this, &halves, half, rank] {
      move(halves, rank);
      half->has_moved = true;
      ++operations_moved;
    });
  } else if (std::ranges::all_of(halves, has_result) && half->confirmation == State::pending) {
    const bool confirms = ports_[rank]->surviving && half->state == State::pending &&
                          half->work.description.operation.kind != Kind::recv;
    add([half, confirms] {
      if (half->state == State::pending) half->state = State::done;
      if (!confirms) half->confirmation = State::done;
    });
  }
}

void FakeDpus::list_events(Events& events) {
  if (!has_failed_) {
    for (auto& [id, halves] : operations_) {
      for (const auto& [rank, half] : halves) list_events(events, id, halves, rank);
    }
    return;
  }
  for (const std::unique_ptr<Port>& port : ports_) {
    if (port->failure() == nullptr && port->is_waiting()) {
      events.emplace_back([&port] { port->give_up("the DPU has failed"); });
    } else if (port->failure() != nullptr && !port->has_taken_over) {
      events.emplace_back([this, &port] {
        port->surviving->tend();
        scheduler_.wake(static_cast<int>(&port - ports_.data()));
      });
    }
  }
  for (auto& wire : wires_) {
    if (wire.second.empty()) continue;
    events.emplace_back([this, &wire] {
      const auto [from, to] = wire.first;
      const Frame frame = std::move(wire.second.front());
      wire.second.pop_front();
      ports_[to]->surviving->follow("another rank's DPU has failed");
      ports_[to]->surviving->take(from, frame);
      scheduler_.wake(to);
    });
  }
}

}  // namespace dpuo::fake
