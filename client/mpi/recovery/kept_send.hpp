#pragma once

#include "client/mpi/policy/communicator.hpp"

namespace dpuo::mpi {

// Under mode=prefer, the copy of a send that has ended for the program, until its receiver has the
// bytes. It lives in the background.
class KeptSend final : public Activity {
 public:
  // `to` is a world rank.
  KeptSend(Communicator& on, uint32_t to, const OperationId& id, Letter copy,
           client::RequestPtr confirmation)
      : Activity(on),
        to_(to),
        id_(id),
        copy_(std::move(copy)),
        confirmation_(std::move(confirmation)) {
    begin();
  }

  [[nodiscard]] bool wants_polling() const override { return true; }

 private:
  bool advance() override {
    Runtime& runtime = comm.runtime;
    if (confirmation_->pending()) runtime.session->progress();
    if (confirmation_->pending()) return false;
    if (is_lost(*confirmation_) && runtime.recovery->covers(id_)) {
      runtime.recovery->mail.send(to_, id_, copy_);
    }
    return true;
  }

  uint32_t to_;
  OperationId id_;
  Letter copy_;
  client::RequestPtr confirmation_;
};

}  // namespace dpuo::mpi
