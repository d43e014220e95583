#include "client/mpi/report/source_lines.hpp"

#include <elfutils/libdwfl.h>

#include <cstdio>

namespace dpuo::mpi {

extern "C" __attribute__((visibility("default"))) void dpuo_find_source_line_v1(const char* object,
                                                                                uint64_t offset,
                                                                                SourceLine* found) {
  // By build ID, since the standard search would ask servers on the network.
  static constexpr Dwfl_Callbacks kCallbacks{.find_debuginfo = dwfl_build_id_find_debuginfo};
  Dwfl* session = dwfl_begin(&kCallbacks);
  if (session == nullptr) return;
  Dwfl_Module* module = dwfl_report_elf(session, object, object, -1, 0, /*add_p_vaddr=*/true);
  dwfl_report_end(session, nullptr, nullptr);
  if (module != nullptr) {
    GElf_Off into = 0;
    GElf_Sym symbol{};
    const char* name =
        dwfl_module_addrinfo(module, offset, &into, &symbol, nullptr, nullptr, nullptr);
    // In a stripped object, the nearest symbol may be that of another function.
    if (name != nullptr && into < symbol.st_size)
      std::snprintf(found->function, sizeof found->function, "%s", name);
    Dwfl_Line* line = dwfl_module_getsrc(module, offset);
    if (const char* file = dwfl_lineinfo(line, nullptr, &found->line, nullptr, nullptr, nullptr))
      std::snprintf(found->file, sizeof found->file, "%s", file);
  }
  dwfl_end(session);
}

}  // namespace dpuo::mpi
