#include "client/mpi/collectives/reduction.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace dpuo::mpi {
namespace {

template <class Handle>
bool is_one_of(Handle handle, std::initializer_list<Handle> handles) {
  return std::find(handles.begin(), handles.end(), handle) != handles.end();
}

enum class Family { c_signed, c_unsigned, other_integer, floating, complex, boolean, byte, none };

// An MPI built without Fortran may lack the sized types.
Family family_of_sized_fortran_type([[maybe_unused]] MPI_Datatype type) {
#if defined(MPI_INTEGER8) && defined(MPI_REAL8) && defined(MPI_COMPLEX16)
  if (is_one_of(type, {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8})) {
    return Family::other_integer;
  }
  if (is_one_of(type, {MPI_REAL4, MPI_REAL8})) return Family::floating;
  if (is_one_of(type, {MPI_COMPLEX8, MPI_COMPLEX16})) return Family::complex;
#endif
  return Family::none;
}

// Long double is absent: its format differs between x86-64 and Arm.
Family family_of(MPI_Datatype type) {
  if (is_one_of(type, {MPI_DOUBLE, MPI_FLOAT, MPI_DOUBLE_PRECISION, MPI_REAL})) {
    return Family::floating;
  }
  if (is_one_of(type, {MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_SHORT, MPI_SIGNED_CHAR, MPI_INT8_T,
                       MPI_INT16_T, MPI_INT32_T, MPI_INT64_T})) {
    return Family::c_signed;
  }
  if (is_one_of(type, {MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UNSIGNED_SHORT,
                       MPI_UNSIGNED_CHAR, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T})) {
    return Family::c_unsigned;
  }
  if (is_one_of(type, {MPI_INTEGER, MPI_AINT, MPI_OFFSET, MPI_COUNT})) return Family::other_integer;
  if (is_one_of(type, {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
                       MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX})) {
    return Family::complex;
  }
  if (is_one_of(type, {MPI_C_BOOL, MPI_CXX_BOOL})) return Family::boolean;
  return type == MPI_BYTE ? Family::byte : family_of_sized_fortran_type(type);
}

bool is_defined(MPI_Op op, Family family) {
  const bool logical = is_one_of(op, {MPI_LAND, MPI_LOR, MPI_LXOR});
  const bool bitwise = is_one_of(op, {MPI_BAND, MPI_BOR, MPI_BXOR});
  switch (family) {
    case Family::c_signed:
    case Family::c_unsigned:
      return true;
    case Family::other_integer:
      return !logical;
    case Family::floating:
      return !logical && !bitwise;
    case Family::complex:
      return op == MPI_SUM || op == MPI_PROD;
    case Family::boolean:
      return logical;
    case Family::byte:
      return bitwise;
    case Family::none:
      break;
  }
  return false;
}

}  // namespace

std::optional<ReduceOp> to_operation(MPI_Op op) {
  const std::pair<MPI_Op, ReduceOp> operations[] = {
      {MPI_SUM, ReduceOp::sum},   {MPI_PROD, ReduceOp::prod}, {MPI_MIN, ReduceOp::min},
      {MPI_MAX, ReduceOp::max},   {MPI_LAND, ReduceOp::land}, {MPI_LOR, ReduceOp::lor},
      {MPI_LXOR, ReduceOp::lxor}, {MPI_BAND, ReduceOp::band}, {MPI_BOR, ReduceOp::bor},
      {MPI_BXOR, ReduceOp::bxor}};
  for (const auto& [theirs, ours] : operations) {
    if (theirs == op) return ours;
  }
  return std::nullopt;
}

std::optional<Element> to_element(MPI_Datatype type, MPI_Op op) {
  const Family family = family_of(type);
  int size = 0;
  if (!is_defined(op, family) || PMPI_Type_size(type, &size) != MPI_SUCCESS) return std::nullopt;
  const bool is_signed = family == Family::c_signed || family == Family::other_integer;
  if (family == Family::floating) {
    if (size == 4) return Element::f32;
    if (size == 8) return Element::f64;
  } else if (family == Family::complex) {
    if (size == 8) return Element::c32;
    if (size == 16) return Element::c64;
  } else {
    if (size == 1) return is_signed ? Element::i8 : Element::u8;
    if (size == 2) return is_signed ? Element::i16 : Element::u16;
    if (size == 4) return is_signed ? Element::i32 : Element::u32;
    if (size == 8) return is_signed ? Element::i64 : Element::u64;
  }
  return std::nullopt;
}

}  // namespace dpuo::mpi
