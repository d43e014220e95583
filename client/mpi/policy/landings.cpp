#include "client/mpi/policy/landings.hpp"

#include <algorithm>

namespace dpuo::mpi {

Landings::List::iterator Landings::first_after(char* address) {
  const auto next = list_.upper_bound(address);
  if (next == list_.begin()) return next;
  const auto last = std::prev(next);
  return last->first + last->second.bytes > address ? last : next;
}

bool Landings::may_expose(std::span<char> buffer) {
  const std::lock_guard lock(mutex_);
  const auto next = first_after(buffer.data());
  return !has_overlapped_ && (next == list_.end() || next->first >= buffer.data() + buffer.size());
}

// A marker may have come although its receive has not been tested since.
void Landings::rescue_marker(List::value_type& entry) {
  auto& [start, listed] = entry;
  if (!listed.exposed || !Marker::seems_to_be_at(start)) return;
  std::copy_n(start, sizeof(Marker), listed.rescued.emplace().data());
  listed.exposed = false;
}

bool Landings::is_clear(std::span<char> range) {
  const std::lock_guard lock(mutex_);
  if (!has_overlapped_) return true;
  for (auto entry = first_after(range.data());
       entry != list_.end() && entry->first < range.data() + range.size(); ++entry) {
    if (entry->first + sizeof(Marker) <= range.data()) continue;
    rescue_marker(*entry);
    if (entry->second.exposed) return false;
  }
  return true;
}

Landings::Claim::Claim(Landings& all, std::span<char> buffer, Landing wanted)
    : all_(all), buffer_(buffer), landing_(wanted) {
  const std::lock_guard lock(all_.mutex_);
  if (all_.may_expose(buffer)) {
    all_.list_.emplace(buffer.data(), Listed{buffer.size(), wanted == Landing::buffer, {}});
    is_listed_ = true;
    return;
  }
  all_.has_overlapped_ = true;
  landing_ = all_.is_clear(buffer.subspan(sizeof(Marker))) ? Landing::head : Landing::copy;
}

Landings::Claim::~Claim() {
  const std::lock_guard lock(all_.mutex_);
  if (is_listed_) all_.list_.erase(buffer_.data());
}

void Landings::Claim::end_exposure(Head* head) {
  const std::lock_guard lock(all_.mutex_);
  if (head != nullptr) std::copy_n(buffer_.data(), head->size(), head->data());
  if (!is_listed_) return;
  Listed& listed = all_.list_.find(buffer_.data())->second;
  if (head != nullptr && listed.rescued) *head = *listed.rescued;
  listed.exposed = false;
}

// In pieces, since a marker may come through another thread during a long copy.
void Landings::Claim::write(std::span<const char> bytes) {
  const std::lock_guard lock(all_.mutex_);
  char* to = buffer_.data();
  const auto copy = [&](size_t length) {
    to = std::copy_n(bytes.data(), length, to);
    bytes = bytes.subspan(length);
  };
  for (auto entry = all_.first_after(to);
       entry != all_.list_.end() && entry->first < to + bytes.size(); ++entry) {
    if (entry->first > to) copy(entry->first - to);
    rescue_marker(*entry);
    const char* marker_end = entry->first + sizeof(Marker);
    if (marker_end > to) copy(std::min<size_t>(bytes.size(), marker_end - to));
  }
  copy(bytes.size());
}

}  // namespace dpuo::mpi
