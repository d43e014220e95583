// Plain loops that the compiler vectorises: with NEON on Arm, and with SSE2 or AVX2 on x86-64. Each
// element is computed by itself and without fused multiply-add, so all three give the same bits.
#include "common/operation/reduce.hpp"

#include <type_traits>

#include "common/sys/error.hpp"

namespace dpuo {
namespace {

// std::complex multiplies through a library call, which does not vectorise.
template <class T>
struct Complex {
  T re;
  T im;
  friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

template <ReduceOp kOp, class T>
[[gnu::always_inline]] inline T combine(T a, T b) {
  // Small integers would be promoted to int, which may overflow.
  using Wide = std::conditional_t<sizeof(T) < sizeof(unsigned), unsigned, T>;
  if constexpr (kOp == ReduceOp::sum) return static_cast<T>(a + b);
  if constexpr (kOp == ReduceOp::prod) return static_cast<T>(Wide{a} * Wide{b});
  if constexpr (kOp == ReduceOp::min) return b < a ? b : a;
  if constexpr (kOp == ReduceOp::max) return b > a ? b : a;
  if constexpr (kOp == ReduceOp::land) return static_cast<T>(T{a != 0} & T{b != 0});
  if constexpr (kOp == ReduceOp::lor) return static_cast<T>((a | b) != 0);
  if constexpr (kOp == ReduceOp::lxor) return static_cast<T>((a != 0) != (b != 0));
  if constexpr (kOp == ReduceOp::band) return static_cast<T>(a & b);
  if constexpr (kOp == ReduceOp::bor) return static_cast<T>(a | b);
  if constexpr (kOp == ReduceOp::bxor) return static_cast<T>(a ^ b);
}

template <ReduceOp kOp, class T>
[[gnu::always_inline]] inline void loop(char* __restrict into, const char* __restrict from,
                                        size_t bytes) {
  auto* a = reinterpret_cast<T*>(into);
  const auto* b = reinterpret_cast<const T*>(from);
  for (size_t i = 0; i < bytes / sizeof(T); ++i) a[i] = combine<kOp>(a[i], b[i]);
}

template <ReduceOp kOp, class T>
void baseline(char* into, const char* from, size_t bytes) {
  loop<kOp, T>(into, from, bytes);
}

#ifdef __x86_64__
template <ReduceOp kOp, class T>
[[gnu::target("avx2")]] void with_avx2(char* into, const char* from, size_t bytes) {
  loop<kOp, T>(into, from, bytes);
}
#endif

template <ReduceOp kOp, class T>
Reducer best() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return with_avx2<kOp, T>;
#endif
  return baseline<kOp, T>;
}

template <class T>
Reducer for_type(ReduceOp op) {
  if constexpr (std::is_arithmetic_v<T>) {
    if (op == ReduceOp::min) return best<ReduceOp::min, T>();
    if (op == ReduceOp::max) return best<ReduceOp::max, T>();
  }
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    // The same bits, and wrapping around is defined.
    return for_type<std::make_unsigned_t<T>>(op);
  } else {
    if (op == ReduceOp::sum) return best<ReduceOp::sum, T>();
    if (op == ReduceOp::prod) return best<ReduceOp::prod, T>();
    if constexpr (std::is_integral_v<T>) {
      if (op == ReduceOp::land) return best<ReduceOp::land, T>();
      if (op == ReduceOp::lor) return best<ReduceOp::lor, T>();
      if (op == ReduceOp::lxor) return best<ReduceOp::lxor, T>();
      if (op == ReduceOp::band) return best<ReduceOp::band, T>();
      if (op == ReduceOp::bor) return best<ReduceOp::bor, T>();
      if (op == ReduceOp::bxor) return best<ReduceOp::bxor, T>();
    }
    fail(Errc::invalid, "this reduction is not defined on this datatype");
  }
}

}  // namespace

Reducer reducer_for(Element type, ReduceOp op) {
  static constexpr Reducer (*kByType[])(ReduceOp) = {
      // NOLINT(modernize-avoid-c-arrays)
      for_type<int8_t>,  for_type<uint8_t>,  for_type<int16_t>,        for_type<uint16_t>,
      for_type<int32_t>, for_type<uint32_t>, for_type<int64_t>,        for_type<uint64_t>,
      for_type<float>,   for_type<double>,   for_type<Complex<float>>, for_type<Complex<double>>};
  return kByType[static_cast<size_t>(type)](op);
}

}  // namespace dpuo
