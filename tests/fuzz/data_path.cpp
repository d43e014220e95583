// The data path's decoders, and an executor behind them. The input is one batch of a channel.
#include <cstring>

#include "common/ucx/channel.hpp"
#include "daemon/algorithms/algorithms.hpp"
#include "daemon/engine/mailbox.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace dpuo {
namespace {

using namespace daemon;  // NOLINT(google-build-using-namespace)

constexpr uint64_t kMaxWindowBytes = 300000;

// Real memory of the announced size, so that AddressSanitizer sees a transfer that leaves it.
class Buffers final : public RankBuffers {
 public:
  Buffers(Executor& executor, const Prepare& post)
      : executor_(executor),
        sides_{std::vector<char>(post.send.bytes % kMaxWindowBytes),
               std::vector<char>(post.recv.bytes % kMaxWindowBytes)} {}

  [[nodiscard]] uint64_t size(Side side) const override {
    return sides_[static_cast<size_t>(side)].size();
  }
  void get(Side side, uint64_t offset, std::span<char> into, Chunk& chunk) override {
    std::memcpy(into.data(), &sides_[static_cast<size_t>(side)][offset], into.size());
    executor_.finished(chunk);
  }
  void put(Side side, uint64_t offset, std::span<const char> from, Chunk& chunk) override {
    std::memcpy(&sides_[static_cast<size_t>(side)][offset], from.data(), from.size());
    executor_.finished(chunk);
  }
  void complete() override {}
  void withdraw() override {}

 private:
  Executor& executor_;
  std::array<std::vector<char>, 2> sides_;
};

// Service 0 of three, with ranks 0 and 2 of four. The input's small numbers choose among them.
class Daemon final : public Network {
 public:
  explicit Daemon(Pool& pool) : executor_(pool, *this), mailbox_(executor_, *this, 0) {}

  void send_unstaged(uint32_t /*service*/, const StreamId& /*stream*/, uint64_t /*index*/,
                     const ucx::HostRange& /*data*/, Chunk& /*chunk*/) override {
    std::abort();  // no buffer here is exported
  }

  void handle(const Frame& frame) {
    if (frame.type == DefineGroup::kType) {
      layout_ = std::make_shared<Layout>(frame.as<DefineGroup>().members, service_of_, dpu_of_, 0);
    } else if (frame.type == Prepare::kType) {
      prepared_ = frame.as<Prepare>();
    } else if (frame.type == Start::kType) {
      start(frame.as<Start>());
    } else if (frame.type == Inquiry::kType) {
      mailbox_.withdraw(frame.as<Inquiry>().id, frame.as<Inquiry>().kind);
    } else if (frame.type == Announcement::kType) {
      mailbox_.take(peer_, frame.as<Announcement>());
    } else if (frame.type == Ping::kType) {
      peer_ = 3 - peer_;
    } else if (frame.type == Offer::kType) {
      executor_.take_offer(peer_, frame.as<Offer>());
    } else if (frame.type == Grant::kType) {
      executor_.take_grant(peer_, frame.as<Grant>());
    } else if (frame.type == InlineChunk::kType) {
      const auto chunk = with_payload<InlineChunk>(frame.view());
      const auto landing = executor_.land(peer_, chunk.stream, chunk.index, chunk.payload.size());
      std::memcpy(landing.buffer.data(), chunk.payload.data(), chunk.payload.size());
      executor_.finished(landing.chunk);
    }
    executor_.take_in_early(Clock::time_point::max());
    while (executor_.run() || executor_.start_copy()) continue;
  }

 private:
  void start(const Start& message) {
    const Operation& operation = prepared_.operation;
    const bool is_message = operation.traits().algorithm == Algorithm::message;
    validate(operation, is_message ? service_of_.size() : layout_->size());
    // Blocks may overlap, so a small window could keep the executor busy for hours.
    if (operation.send.bytes() + operation.recv.bytes() > 2 * kMaxWindowBytes) return;
    Post post{std::make_shared<const Operation>(operation),
              std::make_unique<Buffers>(executor_, prepared_)};
    if (!is_message) {
      executor_.post(message.id, layout_, layout_->locals[message.ticket % layout_->locals.size()],
                     std::move(post), algorithms::algorithm_for(operation.kind));
    } else if (message.replaces) {
      mailbox_.replace_send(message.id, std::move(post));
    } else {
      mailbox_.post(message.id, service_of_[operation.root], std::move(post));
    }
  }

  void announce(uint32_t /*service*/, const Announcement& /*announcement*/) override {}
  void need(uint32_t /*service*/) override {}
  void offer(uint32_t /*service*/, const Offer& /*offer*/) override {}
  void grant(uint32_t /*service*/, const Grant& /*grant*/) override {}
  void send(uint32_t /*service*/, const StreamId& /*stream*/, uint64_t /*index*/,
            std::span<const char> /*data*/, Chunk& chunk) override {
    executor_.finished(chunk);
  }

  std::vector<uint32_t> service_of_{0, 1, 0, 2};
  std::vector<uint32_t> dpu_of_{0, 0, 1};
  std::shared_ptr<const Layout> layout_ =
      std::make_shared<Layout>(std::vector<uint32_t>{0, 1, 2, 3}, service_of_, dpu_of_, 0);
  uint32_t peer_ = 1;
  Prepare prepared_;
  Executor executor_;
  Mailbox mailbox_;
};

}  // namespace

void fuzz::run(std::string_view input) {
  // A session that ends, however it does, gives every buffer back.
  static Pool pool(kMinPoolBytes + 8 * kBufferBytes);
  require(pool.unused());

  // A last byte from 128 on also says how much of the batch comes in the active message's header.
  const size_t last = input.empty() ? 0 : static_cast<uint8_t>(input.back());
  const size_t cut = last < 128 ? 0 : (last - 128) % input.size();
  const std::string header = wire::encode(ucx::Envelope{}).append(input.substr(0, cut));
  std::string payload(input.substr(cut));
  ucx::Channel channel(0, 0, 0);
  channel.accept({}, {header, payload.data(), payload.size(), false}, [](const FrameView& frame) {
    if (frame.type != Fragment::kType) return false;
    const size_t fields = wire::encode(Fragment{}).size();
    require(fields + with_payload<Fragment>(frame).payload.size() ==
            frame.head.size() + frame.tail.size());
    return true;
  });
  Daemon daemon(pool);
  while (const auto frame = channel.next()) {
    check_codec_of<Hello, Challenge, Proof, Welcome, DaemonMeans, Join, WorkerAddress, OpenMemory,
                   ProbeUnstaged, Probed, Ping, DefineGroup, ForgetGroup, Prepare, Start, Release,
                   Inquiry, Overdue, Standing, Announcement, Completed, RankCounters, Fragment,
                   Receipt, Leave, Offer, Grant, InlineChunk>(*frame);
    daemon.handle(*frame);
  }
  check_codec<ucx::Envelope>(input);
  check_codec<ChunkHeader>(input);
  check_codec<MemoryHeader>(input);
}

}  // namespace dpuo
