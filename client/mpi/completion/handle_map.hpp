#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace dpuo::mpi {

// Values by an MPI's handle. A Wait looks up each of its requests, and std::unordered_map would
// take several times as long for that as the host MPI takes to test them.
template <class Handle, class Value>
class HandleMap {
 public:
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] Value* find(Handle handle) const { return slots_[slot_of(handle)].value.get(); }

  // Returns what the handle had before.
  std::unique_ptr<Value> insert(Handle handle, std::unique_ptr<Value> value) {
    if (2 * size_ >= slots_.size()) grow();
    Slot& slot = slots_[slot_of(handle)];
    if (!slot.value) ++size_;
    slot.handle = handle;
    return std::exchange(slot.value, std::move(value));
  }

  std::unique_ptr<Value> extract(Handle handle) {
    size_t index = slot_of(handle);
    std::unique_ptr<Value> value = std::move(slots_[index].value);
    if (!value) return nullptr;
    --size_;
    // Those that follow may have been pushed past this slot.
    for (index = next(index); slots_[index].value; index = next(index)) {
      Slot moved = std::move(slots_[index]);
      slots_[slot_of(moved.handle)] = std::move(moved);
    }
    return value;
  }

  void for_each(const auto& visit) const {
    for (const Slot& slot : slots_) {
      if (slot.value) visit(slot.handle, *slot.value);
    }
  }

 private:
  struct Slot {
    Handle handle{};
    std::unique_ptr<Value> value;
  };

  [[nodiscard]] size_t next(size_t index) const { return (index + 1) & (slots_.size() - 1); }

  // Its slot, or the free one that it would get.
  [[nodiscard]] size_t slot_of(Handle handle) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    size_t index = (std::hash<Handle>{}(handle)*kGoldenRatio) >> shift_;
    while (slots_[index].value && slots_[index].handle != handle) index = next(index);
    return index;
  }

  void grow() {
    --shift_;
    for (Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.value) slots_[slot_of(slot.handle)] = std::move(slot);
    }
  }

  int shift_ = 58;
  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << (64 - shift_));
  size_t size_ = 0;
};

}  // namespace dpuo::mpi
