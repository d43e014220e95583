#include "common/ucx/memory.hpp"

#include "common/sys/error.hpp"
#include "common/text/text.hpp"
#include "common/ucx/complaints.hpp"
#include "common/ucx/exports.hpp"

namespace dpuo::ucx {
namespace {

// Callers have another way if the adapter refuses, so UCX must not print that into the job.
ucs_status_t map_quietly(const Context& context, const ucp_mem_map_params_t* params,
                         ucp_mem_h& handle) {
  const Complaints unprinted(UCS_LOG_LEVEL_WARN);
  return ucp_mem_map(context.get(), params, &handle);
}

}  // namespace

Registration::Registration(const Context& context, const void* address, size_t bytes, Access access)
    : context_(context) {
  ucp_mem_map_params_t params{};
  params.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_PROT | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
  // Else UCX would ask CUDA. To the adapter, a device's memory is an address like any other.
  params.memory_type = UCS_MEMORY_TYPE_HOST;
  params.address = const_cast<void*>(address);  // NOLINT(cppcoreguidelines-pro-type-const-cast)
  params.length = bytes;
  params.prot = UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_REMOTE_READ;
  if (access == Access::read_write) {
    params.prot |= UCP_MEM_MAP_PROT_LOCAL_WRITE | UCP_MEM_MAP_PROT_REMOTE_WRITE;
  }
  const ucs_status_t status = map_quietly(context, &params, handle_);
  if (status != UCS_OK) {
    fail(Errc::limit, "UCX cannot register {} of memory: {}. Check that `ulimit -l` is unlimited",
         format_bytes(bytes), lower_case(ucs_status_string(status)));
  }
}

Registration::~Registration() {
  ucp_mem_unmap(context_.get(), handle_);
}

std::string Registration::packed_key() const {
  void* buffer = nullptr;
  size_t size = 0;
  check(ucp_rkey_pack(context_.get(), handle_, &buffer, &size), "pack a memory key");
  std::string key(static_cast<const char*>(buffer), size);
  ucp_rkey_buffer_release(buffer);
  return key;
}

#if DPUO_UCX_EXPORTS

std::string Registration::exported() const {
  const ucp_memh_pack_params_t params{.field_mask = UCP_MEMH_PACK_PARAM_FIELD_FLAGS,
                                      .flags = UCP_MEMH_PACK_FLAG_EXPORT};
  void* buffer = nullptr;
  size_t size = 0;
  if (minor_version() < 15 || ucp_memh_pack(handle_, &params, &buffer, &size) != UCS_OK) return {};
  std::string packed(static_cast<const char*>(buffer), size);
  const ucp_memh_buffer_release_params_t none{};
  ucp_memh_buffer_release(buffer, &none);
  return packed;
}

#else

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
std::string Registration::exported() const {
  return {};
}

#endif

Import::Import(const Context& context, const std::string& exported) : context_(context) {
  if (!has_exports()) fail(Errc::version, "importing a host's memory needs UCX 1.15 or later");
  if (exported.empty()) fail(Errc::protocol, "a buffer came without its exported handle");
  const ImportParams params{.exported_buffer = exported.data()};
  check(map_quietly(context, reinterpret_cast<const ucp_mem_map_params_t*>(&params), handle_),
        "import a host's memory");
}

Import::~Import() {
  ucp_mem_unmap(context_.get(), handle_);
}

RemoteKey::RemoteKey(const Endpoint& endpoint, const std::string& packed) {
  if (packed.empty()) fail(Errc::protocol, "a buffer came without its memory key");
  check(ucp_ep_rkey_unpack(endpoint.get(), packed.data(), &handle_), "unpack a memory key");
}

RemoteKey::~RemoteKey() {
  ucp_rkey_destroy(handle_);
}

}  // namespace dpuo::ucx
