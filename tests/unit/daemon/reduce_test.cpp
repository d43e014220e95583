#include "common/operation/reduce.hpp"

#include <gtest/gtest.h>

#include <complex>
#include <random>

#include "common/sys/error.hpp"

namespace dpuo::daemon {
namespace {

constexpr size_t kCount = 203;  // whole vectors and a tail

template <class T>
std::vector<T> reduced(Element type, ReduceOp op, std::vector<T> a, const std::vector<T>& b) {
  reducer_for(type, op)(reinterpret_cast<char*>(a.data()), reinterpret_cast<const char*>(b.data()),
                        a.size() * sizeof(T));
  return a;
}

template <class T>
void check_integers(Element type) {
  std::mt19937_64 random(1);
  std::vector<T> a(kCount);
  std::vector<T> b(kCount);
  for (size_t i = 0; i < kCount; ++i) {
    a[i] = static_cast<T>(i % 3 == 0 ? 0 : random());
    b[i] = static_cast<T>(i % 5 == 0 ? 0 : random());
  }
  for (int op = 0; op <= static_cast<int>(ReduceOp::bxor); ++op) {
    std::vector<T> expected;
    for (size_t i = 0; i < kCount; ++i) {
      const uint64_t x = static_cast<std::make_unsigned_t<T>>(a[i]);
      const uint64_t y = static_cast<std::make_unsigned_t<T>>(b[i]);
      const std::vector<uint64_t> by_op{x + y,
                                        x * y,
                                        a[i] < b[i] ? x : y,
                                        a[i] > b[i] ? x : y,
                                        x != 0 && y != 0,
                                        x != 0 || y != 0,
                                        (x == 0) != (y == 0),
                                        x & y,
                                        x | y,
                                        x ^ y};
      expected.push_back(static_cast<T>(by_op[op]));
    }
    EXPECT_TRUE(reduced(type, static_cast<ReduceOp>(op), a, b) == expected)
        << "type " << static_cast<int>(type) << ", operation " << op;
  }
}

template <class T>
void check_floats(Element real, Element complex) {
  std::vector<T> a;
  std::vector<T> b;
  std::vector<std::complex<T>> c;
  std::vector<std::complex<T>> d;
  for (int i = 0; i < static_cast<int>(kCount); ++i) {
    a.push_back(static_cast<T>(i - 70) / 7);
    b.push_back(static_cast<T>(90 - i) / 3);
    c.emplace_back(i - 70, i % 9);  // whole numbers, whose products are exact
    d.emplace_back(i % 5, 90 - i);
  }
  const auto sum = reduced(real, ReduceOp::sum, a, b);
  const auto product = reduced(real, ReduceOp::prod, a, b);
  const auto least = reduced(real, ReduceOp::min, a, b);
  const auto most = reduced(real, ReduceOp::max, a, b);
  const auto complex_sum = reduced(complex, ReduceOp::sum, c, d);
  const auto complex_product = reduced(complex, ReduceOp::prod, c, d);
  for (size_t i = 0; i < kCount; ++i) {
    ASSERT_TRUE(sum[i] == a[i] + b[i] && product[i] == a[i] * b[i]) << i;
    ASSERT_TRUE(least[i] == std::min(a[i], b[i]) && most[i] == std::max(a[i], b[i])) << i;
    ASSERT_TRUE(complex_sum[i] == c[i] + d[i] && complex_product[i] == c[i] * d[i]) << i;
  }
}

TEST(Reduce, IntegersWrapAroundAndCompareWithTheirSign) {
  check_integers<int8_t>(Element::i8);
  check_integers<uint8_t>(Element::u8);
  check_integers<int16_t>(Element::i16);
  check_integers<uint16_t>(Element::u16);
  check_integers<int32_t>(Element::i32);
  check_integers<uint32_t>(Element::u32);
  check_integers<int64_t>(Element::i64);
  check_integers<uint64_t>(Element::u64);
}

TEST(Reduce, FloatsGiveTheBitsOfScalarArithmetic) {
  check_floats<float>(Element::f32, Element::c32);
  check_floats<double>(Element::f64, Element::c64);
}

TEST(Reduce, UndefinedPairsAreRefused) {
  const auto check = [](Element type, ReduceOp op) {
    validate({.kind = Kind::reduce, .send = BlockList({{0, 0, 16}}), .type = type, .op = op}, 1);
  };
  EXPECT_NO_THROW(check(Element::f32, ReduceOp::max));
  EXPECT_THROW(check(Element::f32, ReduceOp::band), Error);
  EXPECT_THROW(check(Element::c64, ReduceOp::min), Error);
}

}  // namespace
}  // namespace dpuo::daemon
