#include "client/mpi/standby/surviving_dpu.hpp"

#include <algorithm>

namespace dpuo::mpi {
namespace {

// An end is remembered for 30 s at least, which is twice as long as any rank takes to find its
// daemon silent and to say so. We count tendings, since the job may be suspended.
constexpr uint64_t kTendingsToRemember = 120;

uint64_t hash_of(const OperationId& id) {
  return mix(mix(mix(0, id.group), id.sequence), id.round);
}

}  // namespace

class SurvivingDpu::SurvivingRun final : public Run {
 public:
  SurvivingRun(SurvivingDpu& port, std::shared_ptr<Entry> entry)
      : port_(port), entry_(std::move(entry)) {}

  State state() override {
    const std::lock_guard lock(port_.mutex_);
    port_.look_at(*entry_);
    const bool has_left_buffer = !entry_->on_dpu || entry_->on_dpu->state() != State::pending;
    return is_replaced_ && has_left_buffer ? State::done : part().state;
  }

  void inquire(bool withdraw) override {
    const std::lock_guard lock(port_.mutex_);
    part().withdraws = withdraw;
    if (entry_->on_dpu) return entry_->on_dpu->inquire(withdraw);
    if (withdraw) port_.redo_.withdraw(part());
  }

  Match match() override {
    const std::lock_guard lock(port_.mutex_);
    Run* on_dpu = entry_->on_dpu.get();
    if (part().work.description.operation.kind == Kind::send) {
      // It may have moved to its receiver's DPU, and still wait long for that rank's word.
      const bool may_end_soon = on_dpu != nullptr && on_dpu->state() == State::pending &&
                                on_dpu->match() == Match::unknown;
      return may_end_soon ? Match::unknown : Match::unmatched;
    }
    if (on_dpu != nullptr) return on_dpu->match();
    return part().is_offered ? Match::matched : Match::unknown;
  }

  void replace(std::shared_ptr<char[]> copy) override {
    const std::lock_guard lock(port_.mutex_);
    client::Description& description = part().work.description;
    description = client::describe_message(Kind::send, description.operation.root, copy.get(),
                                           BlockList({{0, 0, description.operation.send.bytes()}}));
    part().copy = copy;
    is_replaced_ = true;
    if (!entry_->on_dpu) return;
    if (entry_->on_dpu->state() == State::pending) entry_->on_dpu->replace(std::move(copy));
    port_.copied_.push_back(entry_);
  }

  [[nodiscard]] bool was_done_by_hosts() const override { return entry_->by_hosts; }
  [[nodiscard]] bool was_truncated() const override { return part().is_truncated; }

 private:
  [[nodiscard]] Redo::Part& part() const { return *entry_->part; }

  SurvivingDpu& port_;
  std::shared_ptr<Entry> entry_;
  bool is_replaced_ = false;
};

SurvivingDpu::SurvivingDpu(Dpu& inner, Wires& wires,
                           std::function<void(const std::string&)> on_takeover)
    : inner_(inner),
      on_takeover_(std::move(on_takeover)),
      redo_(wires, [this](const OperationId& id) { return has_ended(id); }) {}

RunPtr SurvivingDpu::start(const Work& work) {
  const auto entry = std::make_shared<Entry>(Entry{std::make_shared<Redo::Part>(Redo::Part{work})});
  const std::lock_guard lock(mutex_);
  try {
    if (inner_.failure() == nullptr) entry->on_dpu = inner_.start(work);
  } catch (const Error& error) {
    if (work.group == nullptr && work.description.operation.kind == Kind::send) throw;
    inner_.give_up(error.what());  // other ranks count on this one
  }
  if (entry->on_dpu) {
    entry->place = on_dpu_.insert(on_dpu_.end(), entry);
  } else if (is_broken_) {
    entry->part->state = Run::State::lost;
  } else {
    take_over(inner_.failure()->what());
    entry->by_hosts = true;
    redo_.add(entry->part);
  }
  return std::make_unique<SurvivingRun>(*this, entry);
}

// The caller must keep the entry.
void SurvivingDpu::look_at(Entry& entry) {
  if (!entry.on_dpu) return;
  using State = Run::State;
  const State state = entry.on_dpu->state();
  // Nobody needs anything of a receive. A send is withdrawn when its copy takes its place.
  const bool is_receive = entry.part->work.description.operation.kind == Kind::recv;
  if (state == State::pending || state == State::lost ||
      (!is_receive && entry.on_dpu->confirmation() != State::done)) {
    return;
  }
  entry.part->state = is_receive ? state : State::done;
  if (entry.part->state == State::done) ended_.push_back(hash_of(entry.part->work.id));
  entry.part->copy.reset();
  entry.on_dpu.reset();
  on_dpu_.erase(entry.place);
}

void SurvivingDpu::progress() {
  inner_.progress();
  const std::lock_guard lock(mutex_);
  if (inner_.failure() != nullptr) take_over(inner_.failure()->what());
  for (; !copied_.empty(); copied_.pop_front()) {
    look_at(*copied_.front());
    if (copied_.front()->on_dpu) return;
  }
}

void SurvivingDpu::tend() {
  progress();
  const std::lock_guard lock(mutex_);
  for (auto next = on_dpu_.begin(); next != on_dpu_.end();) look_at(*std::shared_ptr(*next++));
  std::erase_if(copied_, [](const std::shared_ptr<Entry>& entry) { return !entry->on_dpu; });
  if (!has_taken_over_ && ++tendings_ % kTendingsToRemember == 0)
    ended_earlier_ = std::exchange(ended_, {});
}

void SurvivingDpu::follow(const std::string& cause) {
  inner_.give_up(cause);
  const std::lock_guard lock(mutex_);
  take_over(cause);
}

// The inner port has failed, so no daemon touches a buffer any more.
void SurvivingDpu::take_over(const std::string& cause) {
  if (std::exchange(has_taken_over_, true)) return;
  on_takeover_(cause);
  for (auto next = on_dpu_.begin(); next != on_dpu_.end();) look_at(*std::shared_ptr(*next++));
  ended_.insert(ended_.end(), ended_earlier_.begin(), ended_earlier_.end());
  std::ranges::sort(ended_);
  for (const std::shared_ptr<Entry>& entry : std::exchange(on_dpu_, {})) {
    entry->part->has_result = std::exchange(entry->on_dpu, nullptr)->state() == Run::State::done;
    entry->by_hosts = true;
    redo_.add(entry->part);
  }
}

bool SurvivingDpu::has_ended(const OperationId& id) {
  return std::ranges::binary_search(ended_, hash_of(id));
}

void SurvivingDpu::take(uint32_t from, const Frame& frame) {
  const std::lock_guard lock(mutex_);
  if (!is_broken_) redo_.take(from, frame);
}

void SurvivingDpu::resume() {
  const std::lock_guard lock(mutex_);
  redo_.resume();
}

// The hosts cannot do it either.
void SurvivingDpu::give_up(const std::string& cause) {
  follow(cause);
  const std::lock_guard lock(mutex_);
  if (is_broken_) return;
  broken_.emplace(Errc::closed, sformat("{}; and the hosts cannot take over: {}",
                                        inner_.failure()->what(), cause));
  is_broken_ = true;
  redo_.lose_all();
}

}  // namespace dpuo::mpi
