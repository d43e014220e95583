#pragma once

#include "daemon/engine/mailbox.hpp"
#include "daemon/links/peer_link.hpp"
#include "daemon/links/rank_link.hpp"
#include "daemon/server/resources.hpp"

namespace dpuo::daemon {

// This daemon's part in one dpuo_init(): its ranks, the peers that they have needed so far, and
// their operations. It has UCX workers of its own, so that it fails without harming other sessions.
class Session final : public Network {
 public:
  Session(Resources& resources, const Resources::Network& network, std::string key, Roster roster,
          uint64_t own_id);
  ~Session() override;

  void admit_rank(Fd& socket, const Join& join);
  void admit_peer(Fd& socket, uint32_t service);

  // Whether anything happened. After an exception, only abort() is left.
  bool progress(Clock::time_point now);
  // Whether the daemon may sleep.
  bool arm();
  void tick(Clock::time_point now);
  // Stops all transfers, then tells ranks and peers why.
  void abort(const Failure& failure);
  [[nodiscard]] bool ended() const { return stopped_ || open_links_ == 0; }

  // For the links.
  void schedule(Link& link) { awake_.push_back(&link); }
  void link_left();
  void link_closed() { --open_links_; }
  void check_memory() { account_.check(); }
  void route(const Fragment& fragment);
  void route(const Receipt& receipt);
  std::shared_ptr<const Layout> layout_of(DefineGroup group);
  ucx::Worker& shared_worker();
  ucx::Worker& worker() { return worker_; }
  Executor& executor() { return *executor_; }
  Mailbox& mailbox() { return mailbox_; }
  Resources& resources() { return resources_; }
  [[nodiscard]] const Roster& roster() const { return roster_; }
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] uint64_t id() const { return id_; }
  [[nodiscard]] uint64_t cookie() const { return cookie_; }
  [[nodiscard]] uint32_t own_service() const { return own_service_; }
  [[nodiscard]] bool imports_memory() const { return imports_memory_; }
  [[nodiscard]] uint64_t bytes_sent() const { return bytes_sent_; }

 private:
  void need(uint32_t service) override { peer(service).need(); }
  void announce(uint32_t service, const Announcement& announcement) override {
    peer(service).queue(announcement);
  }
  void offer(uint32_t service, const Offer& offer) override { peer(service).queue(offer); }
  void grant(uint32_t service, const Grant& grant) override { peer(service).send_grant(grant); }
  void send(uint32_t service, const StreamId& stream, uint64_t index, std::span<const char> data,
            Chunk& chunk) override;
  void send_unstaged(uint32_t service, const StreamId& stream, uint64_t index,
                     const ucx::HostRange& data, Chunk& chunk) override;

  void listen_to_ucx();
  PeerLink& peer(uint32_t service);
  Link& link_towards(uint32_t rank);
  bool take_turn(Clock::time_point now);
  bool progress_network();
  bool serve_links();
  [[nodiscard]] bool may_copy(Clock::time_point now) const;
  void stop_transfers();

  Resources& resources_;
  Budget::Account account_;
  std::string key_;
  uint64_t id_;
  uint64_t cookie_;
  Roster roster_;
  uint32_t own_service_;
  std::vector<uint32_t> dpu_by_service_;
  bool imports_memory_;
  ucx::Worker worker_;
  std::optional<ucx::Worker> shared_worker_;
  std::unordered_map<uint64_t, std::weak_ptr<const Layout>> layouts_;
  std::unordered_map<uint32_t, std::unique_ptr<RankLink>> ranks_;
  std::unordered_map<uint32_t, std::unique_ptr<PeerLink>> peers_;
  std::unique_ptr<Executor> executor_;
  Mailbox mailbox_;
  std::deque<Link*> awake_;
  Clock::time_point last_traffic_;
  Clock::time_point last_copy_;  // or when none was waiting
  size_t open_links_ = 0;
  bool leaving_ = false;
  bool stopped_ = false;
  uint64_t bytes_sent_ = 0;
};

}  // namespace dpuo::daemon
