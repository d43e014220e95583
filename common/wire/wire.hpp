#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// The codec of every message. Integers are fixed-width and little-endian; a string or a list has a
// 32-bit count in front. A struct takes part by naming its fields once, for both directions:
//
//   struct Hello {
//     uint32_t rank = 0;
//     std::string name;
//     void fields(auto& io) { io(rank, name); }
//   };
//
// Bytes after the last field are skipped, so a later release may append fields to a message.
namespace dpuo::wire {

static_assert(std::endian::native == std::endian::little, "integers are copied as they are");

template <class T>
concept Integer = std::integral<T> || std::is_enum_v<T>;

// Appends to a string.
class Writer {
 public:
  explicit Writer(std::string& bytes) : bytes_(bytes) {}
  template <class... T>
  void operator()(const T&... values) {
    if constexpr (sizeof...(T) > 1 && (Integer<T> && ...)) {
      // One append costs as much as all the rest.
      std::array<char, (sizeof(T) + ...)> run{};
      size_t end = 0;
      ((std::memcpy(&run[end], &values, sizeof(T)), end += sizeof(T)), ...);
      bytes_.append(run.data(), run.size());
    } else {
      (put(values), ...);
    }
  }
  void appended(const auto& value) { put(value); }

 private:
  void put_count(size_t count);
  void put(const std::string& text);

  template <class A, class B>
  void put(const std::pair<A, B>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <class T, size_t N>
  void put(const std::array<T, N>& items) {
    for (const T& item : items) put(item);
  }
  template <class T>
  void put(const std::vector<T>& items) {
    put_count(items.size());
    for (const T& item : items) put(item);
  }
  template <class T>
  void put(const T& value) {
    if constexpr (Integer<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else {
      // fields() serves the Reader too, so it cannot be const; a Writer changes nothing.
      const_cast<T&>(value).fields(*this);
    }
  }

  std::string& bytes_;
};

// Throws Errc::protocol on short input. An enum may come out with any value of its type.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  void operator()(auto&... values) { (get(values), ...); }
  // For a last field that an earlier release did not write. It then keeps its value.
  void appended(auto& value) {
    if (!rest_.empty()) get(value);
  }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  [[noreturn]] static void ends_too_soon();
  size_t get_count();
  void get(std::string& text);

  template <class A, class B>
  void get(std::pair<A, B>& pair) {
    (*this)(pair.first, pair.second);
  }
  template <class T, size_t N>
  void get(std::array<T, N>& items) {
    for (T& item : items) get(item);
  }
  template <class T>
  void get(std::vector<T>& items) {
    items.clear();
    // Grows with what is really there, never by the sender's word.
    for (size_t count = get_count(); count > 0; --count) get(items.emplace_back());
  }
  template <class T>
  void get(T& value) {
    if constexpr (Integer<T>) {
      if (rest_.size() < sizeof(T)) ends_too_soon();
      uint64_t number = 0;  // a bool must not take the byte as it comes
      std::memcpy(&number, rest_.data(), sizeof(T));
      rest_.remove_prefix(sizeof(T));
      value = static_cast<T>(number);
    } else {
      value.fields(*this);
    }
  }

  std::string_view rest_;
};

std::string encode(const auto&... values) {
  std::string bytes;
  Writer{bytes}(values...);
  return bytes;
}

template <class T>
T decode(std::string_view bytes) {
  T value{};
  Reader reader(bytes);
  reader(value);
  return value;
}

}  // namespace dpuo::wire
