#include "client/mpi/buffers/decode_type.hpp"

#include <map>
#include <span>

#include "common/sys/error.hpp"

namespace dpuo::mpi {
namespace {

using Arguments = std::span<const int64_t>;

// A constructor's arguments. The numbers are in the order of its plain form's parameters.
struct Contents {
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;
  ~Contents() {
    for (MPI_Datatype& handle : handles) {
      if (!Recipe(handle).is_predefined()) host.Type_free(&handle);
    }
  }
  Contents(MPI_Datatype type, const Recipe& recipe) : handles(recipe.types) {
    std::vector<int> integers(recipe.integers + 1);  // never null, which an MPI may refuse
    std::vector<MPI_Aint> addresses(recipe.addresses + 1);
    std::vector<MPI_Count> large(recipe.large_counts + 1);
    check(recipe.large_counts != 0
              ? PMPI_Type_get_contents_c(type, recipe.integers, recipe.addresses,
                                         recipe.large_counts, recipe.types, integers.data(),
                                         addresses.data(), large.data(), handles.data())
              : PMPI_Type_get_contents(type, static_cast<int>(recipe.integers),
                                       static_cast<int>(recipe.addresses),
                                       static_cast<int>(recipe.types), integers.data(),
                                       addresses.data(), handles.data()),
          "MPI_Type_get_contents");
    numbers.reserve(recipe.numbers());
    numbers.insert(numbers.end(), integers.begin(), integers.end() - 1);
    numbers.insert(numbers.end(), addresses.begin(), addresses.end() - 1);
    // An array's sizes follow its number of dimensions.
    const auto place =
        std::min<MPI_Count>(recipe.combiner == MPI_COMBINER_DARRAY ? 3 : 1, recipe.integers);
    numbers.insert(numbers.begin() + place, large.begin(), large.end() - 1);
  }

  [[nodiscard]] std::vector<TypeMap::Ptr> decode_types() const {
    std::map<MPI_Datatype, TypeMap::Ptr> known;
    std::vector<TypeMap::Ptr> maps;
    maps.reserve(handles.size());
    for (const MPI_Datatype& handle : handles) {
      TypeMap::Ptr& map = known[handle];
      if (!map) map = decode(handle);
      maps.push_back(map);
    }
    return maps;
  }

  std::vector<int64_t> numbers;
  std::vector<MPI_Datatype> handles;
};

TypeMap::Ptr row_of(int64_t offset, int64_t count, const TypeMap::Ptr& inner, int64_t extent) {
  auto map = std::make_shared<TypeMap>(extent);
  map->add(offset, count, inner);
  return map;
}

TypeMap::Ptr decode_predefined(MPI_Datatype type, int64_t extent) {
  MPI_Count size = 0;
  MPI_Count first_byte = 0;
  MPI_Count span = 0;
  check(PMPI_Type_size_x(type, &size), "MPI_Type_size_x");
  check(PMPI_Type_get_true_extent_x(type, &first_byte, &span), "MPI_Type_get_true_extent_x");
  if (size == span || size == 0) return std::make_shared<TypeMap>(extent, first_byte, size);
  // A value and an int with a hole between them, as in MPI_SHORT_INT.
  constexpr int64_t kInt = sizeof(int);
  const auto byte = std::make_shared<TypeMap>(1, 0, 1);
  auto pair = std::make_shared<TypeMap>(extent);
  pair->add(0, size - kInt, byte);
  pair->add(span - kInt, kInt, byte);
  return pair;
}

// Calls select(dimension, map of one index of it) from the fastest dimension to the slowest.
TypeMap::Ptr nest(int64_t dimensions, int64_t order, TypeMap::Ptr map, const auto& select) {
  for (int64_t step = 0; step < dimensions; ++step) {
    map = select(order == MPI_ORDER_C ? dimensions - 1 - step : step, map);
  }
  return map;
}

TypeMap::Ptr decode_subarray(Arguments numbers, const TypeMap::Ptr& element) {
  const int64_t n = numbers[0];
  return nest(n, numbers.back(), element, [&](int64_t d, const TypeMap::Ptr& slice) {
    const int64_t size = numbers[1 + d];
    const int64_t count = numbers[1 + n + d];
    const int64_t start = numbers[1 + 2 * n + d];
    return row_of(start * slice->extent(), count, slice, size * slice->extent());
  });
}

// Every distribution deals blocks out in turns. They differ in the size of a block.
TypeMap::Ptr decode_darray(Arguments numbers, const TypeMap::Ptr& element) {
  const int64_t n = numbers[2];
  const Arguments grid = numbers.subspan(3 + 3 * n, n);
  return nest(n, numbers.back(), element, [&](int64_t d, const TypeMap::Ptr& slice) {
    const int64_t size = numbers[3 + d];
    const int64_t how = numbers[3 + n + d];
    int64_t block = numbers[3 + 2 * n + d];
    if (block == MPI_DISTRIBUTE_DFLT_DARG || how == MPI_DISTRIBUTE_NONE) {
      block = how == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + grid[d] - 1) / grid[d];
    }
    int64_t place = numbers[1];
    for (int64_t later = d + 1; later < n; ++later) place /= grid[later];
    place %= grid[d];
    // The MPIs split a dimension that is not distributed all the same, but only in C's order.
    if (how == MPI_DISTRIBUTE_NONE && numbers.back() != MPI_ORDER_C) block = size, place = 0;

    const int64_t first = place * block;
    const int64_t period = grid[d] * block;
    const int64_t whole = size - first >= block ? (size - first - block) / period + 1 : 0;
    const int64_t last = first + whole * period;
    const int64_t unit = slice->extent();
    auto map = std::make_shared<TypeMap>(size * unit);
    map->add(first * unit, whole, row_of(0, block, slice, period * unit));
    map->add(last * unit, std::max<int64_t>(size - last, 0), slice);
    return map;
  });
}

// The five constructors that list their blocks.
TypeMap::Ptr decode_list(int how, Arguments numbers, const std::vector<TypeMap::Ptr>& types,
                         int64_t extent) {
  const int64_t blocks = numbers[0];
  const bool one_length = how == MPI_COMBINER_INDEXED_BLOCK || how == MPI_COMBINER_HINDEXED_BLOCK;
  const bool in_elements = how == MPI_COMBINER_INDEXED || how == MPI_COMBINER_INDEXED_BLOCK;
  const Arguments places = numbers.last(blocks);
  auto map = std::make_shared<TypeMap>(extent);
  for (int64_t i = 0; i < blocks; ++i) {
    const TypeMap::Ptr& inner = types[how == MPI_COMBINER_STRUCT ? i : 0];
    map->add(places[i] * (in_elements ? inner->extent() : 1), numbers[one_length ? 1 : 1 + i],
             inner);
  }
  return map;
}

}  // namespace

Recipe::Recipe(MPI_Datatype type) {
  check(PMPI_Type_get_envelope_c(type, &integers, &addresses, &large_counts, &types, &combiner),
        "MPI_Type_get_envelope");
}

bool Recipe::is_predefined() const {
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
         combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

MPI_Count count_numbers(MPI_Datatype type, MPI_Count most) {
  const Recipe recipe(type);
  MPI_Count count = recipe.numbers();
  if (recipe.types == 0 || count > most) return count;
  const Contents contents(type, recipe);
  for (size_t i = 0; i < contents.handles.size() && count <= most; ++i) {
    count += count_numbers(contents.handles[i], most - count);
  }
  return count;
}

TypeMap::Ptr decode(MPI_Datatype type) {
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  check(PMPI_Type_get_extent_x(type, &lower_bound, &extent), "MPI_Type_get_extent_x");
  const Recipe recipe(type);
  if (recipe.is_predefined()) return decode_predefined(type, extent);
  if (recipe.types == 0) return std::make_shared<TypeMap>(extent);

  const Contents contents(type, recipe);
  const Arguments numbers = contents.numbers;
  const std::vector<TypeMap::Ptr> types = contents.decode_types();
  const TypeMap::Ptr& inner = types.front();
  switch (recipe.combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
      return row_of(0, 1, inner, extent);
    case MPI_COMBINER_CONTIGUOUS:
      return row_of(0, numbers[0], inner, extent);
    case MPI_COMBINER_VECTOR:
      return row_of(0, numbers[0], row_of(0, numbers[1], inner, numbers[2] * inner->extent()),
                    extent);
    case MPI_COMBINER_HVECTOR:
      return row_of(0, numbers[0], row_of(0, numbers[1], inner, numbers[2]), extent);
    case MPI_COMBINER_SUBARRAY:
      return row_of(0, 1, decode_subarray(numbers, inner), extent);
    case MPI_COMBINER_DARRAY:
      return row_of(0, 1, decode_darray(numbers, inner), extent);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
      return decode_list(recipe.combiner, numbers, types, extent);
    default:
      fail(Errc::invalid, "a datatype was made by a constructor that MPI 4.0 lacks (number {})",
           recipe.combiner);
  }
}

}  // namespace dpuo::mpi
