#include "client/mpi/report/callers.hpp"

#include <link.h>
#include <unwind.h>

#include <span>

#include "common/sys/file.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kMaxInstructions = 4096;
constexpr size_t kMaxObjectPathBytes = 1024;
constexpr int kMaxFrames = 32;

// Not by dladdr, which searches all of an object's symbols.
CodeAddress locate(uintptr_t instruction) {
  CodeAddress address{.offset = instruction};
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* data) {
    CodeAddress& sought = *static_cast<CodeAddress*>(data);
    const uint64_t offset = sought.offset - object->dlpi_addr;
    for (const ElfW(Phdr) & part : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (part.p_type != PT_LOAD || offset - part.p_vaddr >= part.p_memsz) continue;
      sought = {*object->dlpi_name != '\0' ? object->dlpi_name : link_target("/proc/self/exe"),
                offset};
      return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(visit, &address) != 0 ? address : CodeAddress{};
}

bool is_between_program_and_mpi(const std::string& object) {
  const std::string_view name = file_name(object);
  for (const char* start : {"libmpi", "libopen_mpi", "libfmpich", "mca_", "libmca_"}) {
    if (name.starts_with(start) && name.find(".so") != std::string_view::npos) return true;
  }
  return name == "libdpu_offload_preload.so";
}

}  // namespace

std::string own_library() {
  return locate(reinterpret_cast<uintptr_t>(&locate)).object;
}

bool Callers::is_the_programs(uintptr_t instruction) {
  if (const auto found = known_.find(instruction); found != known_.end()) {
    return found->second.has_value();
  }
  CodeAddress address = locate(instruction);
  const bool is_own = address.object != own_library_ && !is_between_program_and_mpi(address.object);
  if (address.object.size() > kMaxObjectPathBytes) address = {};
  if (known_.size() < kMaxInstructions) {
    known_[instruction] = is_own ? std::optional(address) : std::nullopt;
  }
  return is_own;
}

uintptr_t Callers::find() {
  struct Walk {
    Callers* callers;
    int frames = 0;
    uintptr_t found = 0;
  } walk{this};
  const auto visit = [](_Unwind_Context* frame, void* data) {
    Walk& state = *static_cast<Walk*>(data);
    // The return address may belong to the next line.
    const uintptr_t call = _Unwind_GetIP(frame) - 1;
    if (state.callers->is_the_programs(call)) state.found = call;
    return state.found != 0 || ++state.frames == kMaxFrames ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &walk);
  return known_.contains(walk.found) ? walk.found : 0;
}

CodeAddress Callers::address_of(uintptr_t caller) const {
  return caller != 0 ? *known_.at(caller) : CodeAddress{};
}

}  // namespace dpuo::mpi
