#include "client/mpi/buffers/type_map.hpp"

namespace dpuo::mpi {
namespace {

// Of a call of MPI_Type_get_contents.
struct Arity {
  MPI_Count integers = 0;
  MPI_Count addresses = 0;
  MPI_Count large_counts = 0;
  MPI_Count types = 0;
  int combiner = MPI_COMBINER_NAMED;
};

Arity arity_of(MPI_Datatype type) {
  Arity a;
  check(PMPI_Type_get_envelope_c(type, &a.integers, &a.addresses, &a.large_counts, &a.types,
                                 &a.combiner),
        "MPI_Type_get_envelope");
  return a;
}

bool is_predefined(const Arity& arity) {
  return arity.combiner == MPI_COMBINER_NAMED || arity.combiner == MPI_COMBINER_F90_REAL ||
         arity.combiner == MPI_COMBINER_F90_COMPLEX || arity.combiner == MPI_COMBINER_F90_INTEGER;
}

std::optional<Runs> runs_of_predefined(MPI_Datatype type) {
  MPI_Count size = 0;
  MPI_Count first_byte = 0;
  MPI_Count span = 0;
  check(PMPI_Type_size_x(type, &size), "MPI_Type_size_x");
  check(PMPI_Type_get_true_extent_x(type, &first_byte, &span), "MPI_Type_get_true_extent_x");
  if (size != span) return std::nullopt;  // a pair with a hole, such as MPI_SHORT_INT
  return size == 0 ? Runs{} : Runs{{0, first_byte, static_cast<uint64_t>(size)}};
}

// `numbers` holds the dimensions, then sizes, subsizes and starts for each, then the order.
std::optional<Runs> runs_of_subarray(std::optional<Runs> runs, int64_t extent,
                                     const std::vector<int>& numbers) {
  const int dimensions = numbers.front();
  int64_t stride = extent;
  for (int step = 0; step < dimensions && runs; ++step) {
    const int dimension = numbers.back() == MPI_ORDER_C ? dimensions - 1 - step : step;
    for (Block& run : *runs) run.offset += numbers[1 + 2 * dimensions + dimension] * stride;
    runs = repeat(*runs, numbers[1 + dimensions + dimension], stride);
    stride *= numbers[1 + dimension];
  }
  return runs;
}

}  // namespace

bool is_predefined(MPI_Datatype type) {
  return is_predefined(arity_of(type));
}

std::optional<Runs> runs_of(MPI_Datatype type) {
  const Arity arity = arity_of(type);
  if (is_predefined(arity)) return runs_of_predefined(type);
  const int how = arity.combiner;
  const bool is_vector = how == MPI_COMBINER_VECTOR || how == MPI_COMBINER_HVECTOR;
  const bool is_same = how == MPI_COMBINER_DUP || how == MPI_COMBINER_RESIZED;
  if (arity.large_counts != 0 ||
      !(is_vector || is_same || how == MPI_COMBINER_CONTIGUOUS || how == MPI_COMBINER_SUBARRAY)) {
    return std::nullopt;
  }
  std::vector<int> numbers(std::max<MPI_Count>(arity.integers, 1));
  MPI_Aint addresses[2] = {};
  MPI_Datatype inner = MPI_DATATYPE_NULL;
  check(PMPI_Type_get_contents(type, static_cast<int>(arity.integers),
                               static_cast<int>(arity.addresses), 1, numbers.data(), addresses,
                               &inner),
        "MPI_Type_get_contents");
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  check(PMPI_Type_get_extent_x(inner, &lower_bound, &extent), "MPI_Type_get_extent_x");
  std::optional<Runs> runs = runs_of(inner);
  if (!is_predefined(inner)) host.Type_free(&inner);

  if (!runs || is_same) return runs;
  if (how == MPI_COMBINER_SUBARRAY) return runs_of_subarray(std::move(runs), extent, numbers);
  if (!is_vector) return repeat(*runs, numbers[0], extent);
  runs = repeat(*runs, numbers[1], extent);
  const int64_t stride = how == MPI_COMBINER_VECTOR ? numbers[2] * extent : addresses[0];
  return runs ? repeat(*runs, numbers[0], stride) : std::nullopt;
}

}  // namespace dpuo::mpi
