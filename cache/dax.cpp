#include "cache/dax.hpp"

#include <fmt/core.h>
#include <libpmem2.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "base/shared_library.hpp"
#include "base/units.hpp"
#include "forebay/error.hpp"

#define PMEM2(name) FOREBAY_SYMBOL(pmem2(), pmem2_##name)

namespace forebay {
namespace {

const SharedLibrary& pmem2() {
  static const SharedLibrary library("libpmem2.so.1", "libpmem2");
  return library;
}

// Counts only bad blocks that the device knows of. False if listing them fails or is not permitted.
bool has_bad_blocks(const CacheFile& file) {
  pmem2_source* source = nullptr;
  pmem2_badblock_context* context = nullptr;
  pmem2_badblock block{};
  const bool has_one = PMEM2(source_from_fd)(&source, file.fd.get()) == 0 &&
                       PMEM2(badblock_context_new)(&context, source) == 0 &&
                       PMEM2(badblock_next)(context, &block) == 0;
  if (context != nullptr) PMEM2(badblock_context_delete)(&context);
  PMEM2(source_delete)(&source);
  return has_one;
}

}  // namespace

void DaxMapping::require_library() { static_cast<void>(PMEM2(map_new)); }

bool DaxMapping::is_offered(const CacheFile& file) {
  void* const page = ::mmap(nullptr, kPageBytes, PROT_READ | PROT_WRITE,
                            MAP_SHARED_VALIDATE | MAP_SYNC, file.fd.get(), 0);
  return (page != MAP_FAILED && ::munmap(page, kPageBytes) == 0) ||
         std::getenv("PMEM2_FORCE_GRANULARITY") != nullptr;
}

std::unique_ptr<DaxMapping> DaxMapping::of(const CacheFile& file) {
  if (!is_offered(file)) return nullptr;
  if (has_bad_blocks(file)) {
    // A load from one is a SIGBUS. The file system clears them when it next allocates them.
    ::unlink(file.path.c_str());
    throw Error(fmt::format("{} lay on bad blocks, and is removed; check the device with ndctl",
                            file.path.string()));
  }

  pmem2_source* source = nullptr;
  pmem2_config* config = nullptr;
  pmem2_map* map = nullptr;
  // The weakest demand, which every file meets; the map then reports what it really has.
  const bool mapped =
      PMEM2(source_from_fd)(&source, file.fd.get()) == 0 && PMEM2(config_new)(&config) == 0 &&
      PMEM2(config_set_required_store_granularity)(config, PMEM2_GRANULARITY_PAGE) == 0 &&
      PMEM2(config_set_length)(config, file.size_bytes) == 0 &&
      PMEM2(map_new)(&map, config, source) == 0;
  const std::string cause = mapped ? "" : PMEM2(errormsg)();
  PMEM2(config_delete)(&config);
  PMEM2(source_delete)(&source);
  if (!mapped) throw Error(fmt::format("cannot map {}: {}", file.path.string(), cause));

  auto mapping = std::make_unique<DaxMapping>(map);
  // By pages, libpmem2 flushes with an msync that aborts the process if it fails.
  if (PMEM2(map_get_store_granularity)(map) == PMEM2_GRANULARITY_PAGE) return nullptr;
  return mapping;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded, since it made the map.
DaxMapping::~DaxMapping() { PMEM2(map_delete)(&map_); }

std::span<std::byte> DaxMapping::bytes() const {
  return {static_cast<std::byte*>(PMEM2(map_get_address)(map_)), PMEM2(map_get_size)(map_)};
}

void DaxMapping::persist(std::span<const std::byte> range) const {
  PMEM2(get_persist_fn)(map_)(range.data(), range.size());
}

}  // namespace forebay
