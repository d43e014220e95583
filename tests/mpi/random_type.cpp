#include "tests/mpi/random_type.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace dpuo::test {
namespace {

constexpr MPI_Aint kAlignment = alignof(long double);

MPI_Aint rounded_up(MPI_Aint bytes, MPI_Aint step) {
  return (bytes + step - 1) / step * step;
}

struct Bounds {
  explicit Bounds(MPI_Datatype type) {
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Type_get_true_extent(type, &true_lower, &true_extent);
  }
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
  MPI_Aint true_lower = 0;
  MPI_Aint true_extent = 0;
};

int draw_divisor(int number, Random& random) {
  Ints divisors;
  for (int low = 1; low * low <= number; ++low) {
    if (number % low == 0) divisors.insert(divisors.end(), {low, number / low});
  }
  return divisors[random.below(divisors.size())];
}

// Places for blocks of these lengths, in order or not, with `gap` after each.
Ints draw_places(const Ints& lengths, int gap, Random& random) {
  Ints order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  if (random.one_in(2)) random.shuffle(order);
  Ints places(lengths.size());
  int next = random.below(3) - 1;
  for (const int block : order) {
    places[block] = next;
    next += lengths[block] + gap;
  }
  return places;
}

}  // namespace

MPI_Datatype Element::draw_predefined(Random& random) {
#define NAMED(type) std::pair<MPI_Datatype, std::string_view>(MPI_##type, #type)
  // clang-format off
  static const std::vector kAll{
      NAMED(CHAR), NAMED(SIGNED_CHAR), NAMED(UNSIGNED_CHAR), NAMED(BYTE), NAMED(WCHAR),
      NAMED(SHORT), NAMED(UNSIGNED_SHORT), NAMED(INT), NAMED(UNSIGNED), NAMED(LONG),
      NAMED(UNSIGNED_LONG), NAMED(LONG_LONG), NAMED(UNSIGNED_LONG_LONG), NAMED(FLOAT),
      NAMED(DOUBLE), NAMED(LONG_DOUBLE), NAMED(C_BOOL), NAMED(INT8_T), NAMED(INT16_T),
      NAMED(INT32_T), NAMED(INT64_T), NAMED(UINT8_T), NAMED(UINT16_T), NAMED(UINT32_T),
      NAMED(UINT64_T), NAMED(AINT), NAMED(OFFSET), NAMED(COUNT), NAMED(PACKED),
      NAMED(C_FLOAT_COMPLEX), NAMED(C_DOUBLE_COMPLEX), NAMED(C_LONG_DOUBLE_COMPLEX),
      NAMED(CXX_BOOL), NAMED(CXX_FLOAT_COMPLEX), NAMED(CXX_DOUBLE_COMPLEX),
      NAMED(CXX_LONG_DOUBLE_COMPLEX),
      NAMED(FLOAT_INT), NAMED(DOUBLE_INT), NAMED(LONG_INT), NAMED(2INT), NAMED(SHORT_INT),
      NAMED(LONG_DOUBLE_INT), NAMED(2REAL), NAMED(2DOUBLE_PRECISION), NAMED(2INTEGER),
      NAMED(CHARACTER), NAMED(LOGICAL), NAMED(INTEGER), NAMED(REAL), NAMED(DOUBLE_PRECISION),
      NAMED(COMPLEX), NAMED(DOUBLE_COMPLEX), NAMED(INTEGER1), NAMED(INTEGER2), NAMED(INTEGER4),
      NAMED(INTEGER8), NAMED(REAL4), NAMED(REAL8), NAMED(COMPLEX8), NAMED(COMPLEX16)};
  // clang-format on
  // These have bytes that an MPI need not carry, so they come up more often.
  static const std::vector kPadded{NAMED(LONG_DOUBLE), NAMED(LONG_DOUBLE_INT), NAMED(SHORT_INT)};
#undef NAMED
  const auto& choices = random.one_in(4) ? kPadded : kAll;
  const auto& drawn = choices[random.below(choices.size())];
  const bool is_widest = drawn.second.ends_with("LONG_DOUBLE_COMPLEX");
  if (is_widest && is_struct_) return draw_predefined(random);
  needs_no_gaps = is_widest;
  name.append(name.empty() ? "" : "+").append(drawn.second);
  has_bool = has_bool || drawn.second.ends_with("BOOL");
  has_long_double = has_long_double || drawn.second.find("LONG_DOUBLE") != std::string_view::npos;
  return drawn.first;
}

Element::Element(uint64_t seed) {
  Random random(seed);
  is_struct_ = random.one_in(5);
  if (is_struct_) {
    std::vector<MPI_Datatype> members;
    std::vector<MPI_Aint> places;
    Ints lengths;
    MPI_Aint end = 0;
    for (int left = 2 + random.below(2); left > 0; --left) {
      const MPI_Aint extent = Bounds(members.emplace_back(draw_predefined(random))).extent;
      places.push_back(rounded_up(end, std::min(extent, kAlignment)));
      end = places.back() + extent * lengths.emplace_back(1 + random.below(2));
    }
    MPI_Datatype loose = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(static_cast<int>(members.size()), lengths.data(), places.data(),
                           members.data(), &loose);
    MPI_Type_create_resized(loose, 0, rounded_up(end, kAlignment), &type);
    MPI_Type_free(&loose);
    MPI_Type_commit(&type);
  } else {
    type = draw_predefined(random);
  }
  MPI_Type_size(type, &bytes);
}

Element::~Element() {
  if (is_struct_) MPI_Type_free(&type);
}

RandomBuffer::RandomBuffer(const Element& element, int elements, uint64_t seed)
    : count(elements),
      type(element.type),
      name_(element.name),
      has_long_double_(element.has_long_double) {
  Random random(seed);
  for (int depth = random.below(4); depth > 0; --depth) {
    const int copies = draw_divisor(std::max(count, 1), random);
    wrap(copies, element.needs_no_gaps ? 0 : random.below(12), random);
    count /= copies;
  }
  if (owns_type_) MPI_Type_commit(&type);

  const Bounds bounds(type);
  offset_ = rounded_up(std::max<MPI_Aint>(-bounds.true_lower, 0), kAlignment) + kAlignment;
  memory_.resize(offset_ + std::max<MPI_Aint>(bounds.true_lower, 0) + bounds.true_extent +
                 std::max(count - 1, 0) * bounds.extent + kAlignment);
  const auto noise = static_cast<unsigned>(random.next());
  const unsigned mask = element.has_bool ? 1 : 255;
  for (size_t i = 0; i < memory_.size(); ++i)
    memory_[i] = static_cast<char>((noise + i * 2654435761U) >> 13 & mask);
}

// Makes a type of that many copies of the present one.
void RandomBuffer::wrap(int copies, int how, Random& random) {
  const MPI_Aint extent = Bounds(type).extent;
  const int length = draw_divisor(copies, random);
  const int blocks = copies / length;
  const int gap = random.below(2);
  const int stride = (length + gap) * (random.one_in(3) ? -1 : 1);
  const int order = random.one_in(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  Ints lengths(blocks, length);
  if (how >= 5 && blocks > 1) {  // uneven, and perhaps empty
    const int moved = 1 + random.below(length);
    lengths.front() += moved;
    lengths.back() -= moved;
  }
  const Ints places = draw_places(lengths, gap, random);
  std::vector<MPI_Aint> offsets(blocks);
  for (int i = 0; i < blocks; ++i) offsets[i] = places[i] * extent;

  MPI_Datatype made = MPI_DATATYPE_NULL;
  const auto make = [&](const char* name, auto constructor, auto... arguments) {
    constructor(arguments..., &made);
    replace_type(made, name);
  };
  if (how == 0) make("contiguous", MPI_Type_contiguous, copies, type);
  if (how == 1) make("vector", MPI_Type_vector, blocks, length, stride, type);
  if (how == 2) make("hvector", MPI_Type_create_hvector, blocks, length, stride * extent, type);
  if (how == 3)
    make("indexed_block", MPI_Type_create_indexed_block, blocks, length, places.data(), type);
  if (how == 4)
    make("hindexed_block", MPI_Type_create_hindexed_block, blocks, length, offsets.data(), type);
  if (how == 5) make("indexed", MPI_Type_indexed, blocks, lengths.data(), places.data(), type);
  if (how == 6)
    make("hindexed", MPI_Type_create_hindexed, blocks, lengths.data(), offsets.data(), type);
  if (how == 7) {
    std::vector<MPI_Datatype> members(blocks, type);
    make("struct", MPI_Type_create_struct, blocks, lengths.data(), offsets.data(), members.data());
  }
  if (how == 8) {
    const int whole[] = {blocks + random.below(2), length + gap};
    const int part[] = {blocks, length};
    const int corner[] = {0, random.below(gap + 1)};
    make("subarray", MPI_Type_create_subarray, 2, whole, part, corner, order, type);
  }
  if (how == 9) {
    const int whole[] = {blocks, length * (1 + gap)};
    const int spread[] = {MPI_DISTRIBUTE_BLOCK,
                          random.one_in(2) ? MPI_DISTRIBUTE_BLOCK : MPI_DISTRIBUTE_CYCLIC};
    const int sizes[] = {MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG};
    const int grid[] = {1, 1 + gap};
    make("darray", MPI_Type_create_darray, 1 + gap, random.below(1 + gap), 2, whole, spread, sizes,
         grid, order, type);
  }
  if (how >= 10) {
    if (how == 10) make("dup", MPI_Type_dup, type);
    if (how == 11) make("resized", MPI_Type_create_resized, type, -extent, extent * (1 + gap));
    make("contiguous", MPI_Type_contiguous, copies, type);
  }

  // Copies of it must not overlap in turn, and describe() needs its long doubles aligned.
  const Bounds bounds(type);
  if (bounds.extent < bounds.true_extent || (has_long_double_ && bounds.extent % kAlignment != 0)) {
    make("resized", MPI_Type_create_resized, type, bounds.true_lower,
         rounded_up(bounds.true_extent, kAlignment));
  }
}

void RandomBuffer::replace_type(MPI_Datatype made, const char* constructor) {
  free_type();
  type = made;
  owns_type_ = true;
  name_.append(" in ").append(constructor);
}

void RandomBuffer::free_type() {
  if (owns_type_) MPI_Type_free(&type);
  owns_type_ = false;
}

std::string RandomBuffer::describe() const {
  std::vector<char> defined = memory_;
  // Of x87's sixteen bytes, an MPI need carry only ten.
  if (has_long_double_ && std::numeric_limits<long double>::digits == 64) {
    for (size_t i = 0; i < defined.size(); ++i) {
      if (i % sizeof(long double) >= 10) defined[i] = 0;
    }
  }
  return name_ + ": " + std::to_string(digest(defined));
}

}  // namespace dpuo::test
