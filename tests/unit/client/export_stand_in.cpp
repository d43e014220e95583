// Stands in for an adapter with exported memory handles, in front of the real libucp. It moves the
// bytes with cross-memory attach, and aborts a process that breaks the rules of that API:
//
//   - a host's address is used only with its handle, within its range, and by rendezvous;
//   - an import outlives its transfers, and an export its imports.
//
// In the importer, the host's addresses are made to fault. Exports and imports are files in the
// folder EXPORT_STAND_IN, where a file "refuse-export", "refuse-import" or "corrupt" has that
// effect. The files "sent" and "received" grow by a byte for each transfer.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

namespace {

namespace fs = std::filesystem;

// What a packed handle holds.
struct Export {
  pid_t pid;
  uintptr_t handle;
  uintptr_t address;
  size_t bytes;
};

struct Import {
  Export source;
  int transfers = 0;
};

struct Transfer {
  Import& import;
  void* address;
  std::vector<char> bytes;
  ucp_request_param_t caller;
  bool receives;
};

std::mutex mutex;
std::map<ucp_mem_h, std::unique_ptr<Import>> imports;

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "export stand-in: %s\n", rule);
  std::abort();
}

fs::path file(const std::string& name) {
  const char* folder = std::getenv("EXPORT_STAND_IN");
  return fs::path(folder != nullptr ? folder : "/dev/shm/export-stand-in") / name;
}

fs::path folder_of(pid_t pid, uintptr_t handle) {
  return file("export-" + std::to_string(pid) + "-" + std::to_string(handle));
}

fs::path file_of(const Import& import) {
  return folder_of(import.source.pid, import.source.handle) /
         (std::to_string(getpid()) + "-" + std::to_string(reinterpret_cast<uintptr_t>(&import)));
}

void make_fault(const Export& source) {
  const auto page = static_cast<uintptr_t>(getpagesize());
  for (uintptr_t at = source.address / page * page; at < source.address + source.bytes;
       at += page) {
    // It fails only where something is mapped already.
    [[maybe_unused]] void* guard = mmap(reinterpret_cast<void*>(at), page, PROT_NONE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  }
}

// Null unless the call names an import.
Transfer* begin(const ucp_request_param_t& params, const void* address, size_t bytes,
                bool receives) {
  if ((params.op_attr_mask & UCP_OP_ATTR_FIELD_MEMH) == 0) return nullptr;
  const std::lock_guard lock(mutex);
  const auto found = imports.find(params.memh);
  if (found == imports.end()) return nullptr;
  Import& import = *found->second;
  const auto start = reinterpret_cast<uintptr_t>(address);
  require(start >= import.source.address &&
              start + bytes <= import.source.address + import.source.bytes,
          "a transfer leaves its import");
  ++import.transfers;
  std::ofstream(file(receives ? "received" : "sent"), std::ios::app) << '.';
  return new Transfer{import, reinterpret_cast<void*>(start), std::vector<char>(bytes), params,
                      receives};
}

bool copy(Transfer& transfer) {
  const iovec ours{transfer.bytes.data(), transfer.bytes.size()};
  const iovec theirs{transfer.address, transfer.bytes.size()};
  const auto call = transfer.receives ? process_vm_writev : process_vm_readv;
  return call(transfer.import.source.pid, &ours, 1, &theirs, 1, 0) == std::ssize(transfer.bytes);
}

ucs_status_t end(Transfer* transfer, ucs_status_t status) {
  const std::unique_ptr<Transfer> owner(transfer);
  --transfer->import.transfers;
  if (status != UCS_OK || !transfer->receives) return status;
  if (fs::exists(file("corrupt"))) ++transfer->bytes.back();
  return copy(*transfer) ? UCS_OK : UCS_ERR_IO_ERROR;
}

// The real call works on the transfer's own bytes.
ucp_request_param_t redirected(Transfer* transfer) {
  ucp_request_param_t params = transfer->caller;
  params.op_attr_mask &= ~UCP_OP_ATTR_FIELD_MEMH;
  params.user_data = transfer;
  if (transfer->receives) {
    params.cb.recv_am = [](void* request, ucs_status_t status, size_t bytes, void* self) {
      const ucp_request_param_t caller = static_cast<Transfer*>(self)->caller;
      caller.cb.recv_am(request, end(static_cast<Transfer*>(self), status), bytes,
                        caller.user_data);
    };
  } else {
    params.cb.send = [](void* request, ucs_status_t status, void* self) {
      const ucp_request_param_t caller = static_cast<Transfer*>(self)->caller;
      caller.cb.send(request, end(static_cast<Transfer*>(self), status), caller.user_data);
    };
  }
  return params;
}

ucs_status_ptr_t started(Transfer* transfer, ucs_status_ptr_t request) {
  return UCS_PTR_IS_PTR(request) ? request : UCS_STATUS_PTR(end(transfer, UCS_PTR_STATUS(request)));
}

}  // namespace

ucs_status_t ucp_memh_pack(ucp_mem_h memh, const ucp_memh_pack_params_t* params, void** buffer_p,
                           size_t* buffer_size_p) {
  require((params->flags & UCP_MEMH_PACK_FLAG_EXPORT) != 0, "only exports are packed here");
  if (fs::exists(file("refuse-export"))) return UCS_ERR_UNSUPPORTED;
  ucp_mem_attr_t range{.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH};
  require(ucp_mem_query(memh, &range) == UCS_OK, "an export needs a registration");
  const auto handle = reinterpret_cast<uintptr_t>(memh);
  fs::create_directories(folder_of(getpid(), handle));
  *buffer_p =
      new Export{getpid(), handle, reinterpret_cast<uintptr_t>(range.address), range.length};
  *buffer_size_p = sizeof(Export);
  return UCS_OK;
}

void ucp_memh_buffer_release(void* buffer, const ucp_memh_buffer_release_params_t* /*params*/) {
  delete static_cast<Export*>(buffer);
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t* params,
                         ucp_mem_h* memh_p) {
  if ((params->field_mask & UCP_MEM_MAP_PARAM_FIELD_EXPORTED_MEMH_BUFFER) == 0) {
    return REAL(ucp_mem_map)(context, params, memh_p);
  }
  if (fs::exists(file("refuse-import"))) return UCS_ERR_UNSUPPORTED;
  auto import = std::make_unique<Import>();
  std::memcpy(&import->source, params->exported_memh_buffer, sizeof(Export));
  require(std::ofstream(file_of(*import)).good(), "an import came after its export was unmapped");
  make_fault(import->source);
  *memh_p = reinterpret_cast<ucp_mem_h>(import.get());
  const std::lock_guard lock(mutex);
  imports[*memh_p] = std::move(import);
  return UCS_OK;
}

ucs_status_t ucp_mem_unmap(ucp_context_h context, ucp_mem_h memh) {
  const std::lock_guard lock(mutex);
  if (const auto entry = imports.extract(memh)) {
    require(entry.mapped()->transfers == 0, "an import was unmapped during a transfer");
    fs::remove(file_of(*entry.mapped()));
    return UCS_OK;
  }
  if (const fs::path folder = folder_of(getpid(), reinterpret_cast<uintptr_t>(memh));
      fs::exists(folder)) {
    for (const auto& import : fs::directory_iterator(folder)) {
      // A process that has died has no program any more.
      const std::string importer = std::to_string(std::stoi(import.path().filename()));
      std::error_code gone;
      require(fs::read_symlink("/proc/" + importer + "/exe", gone).empty(),
              "the host unmapped before its DPU");
    }
    fs::remove_all(folder);
  }
  return REAL(ucp_mem_unmap)(context, memh);
}

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void* header, size_t header_length,
                                 const void* buffer, size_t count,
                                 const ucp_request_param_t* param) {
  static const auto real = REAL(ucp_am_send_nbx);
  Transfer* transfer = begin(*param, buffer, count, /*receives=*/false);
  if (transfer == nullptr) return real(ep, id, header, header_length, buffer, count, param);
  require((param->op_attr_mask & UCP_OP_ATTR_FIELD_FLAGS) != 0 &&
              (param->flags & UCP_AM_SEND_FLAG_RNDV) != 0,
          "an import was sent without a rendezvous");
  if (!copy(*transfer)) return started(transfer, UCS_STATUS_PTR(UCS_ERR_IO_ERROR));
  const ucp_request_param_t own = redirected(transfer);
  return started(transfer,
                 real(ep, id, header, header_length, transfer->bytes.data(), count, &own));
}

ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void* data_desc, void* buffer,
                                      size_t count, const ucp_request_param_t* param) {
  static const auto real = REAL(ucp_am_recv_data_nbx);
  Transfer* transfer = begin(*param, buffer, count, /*receives=*/true);
  if (transfer == nullptr) return real(worker, data_desc, buffer, count, param);
  const ucp_request_param_t own = redirected(transfer);
  return started(transfer, real(worker, data_desc, transfer->bytes.data(), count, &own));
}
