#include <arrow/memory_pool.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/units.hpp"
#include "formats/arrow/plugin.hpp"

namespace forebay::table {
namespace {

// Maps large buffers, and leaves the rest to malloc.
class MappingPool final : public arrow::ProxyMemoryPool {
 public:
  MappingPool() : ProxyMemoryPool(arrow::system_memory_pool()) {}

  arrow::Status Allocate(std::int64_t size, std::int64_t alignment, std::uint8_t** out) override {
    if (!is_large(size)) return ProxyMemoryPool::Allocate(size, alignment, out);
    void* const base = ::mmap(nullptr, round_up(size, kHugePageBytes), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) return arrow::Status::OutOfMemory("cannot map ", size, " bytes");
    ::madvise(base, round_up(size, kHugePageBytes), MADV_HUGEPAGE);
    *out = static_cast<std::uint8_t*>(base);
    return arrow::Status::OK();
  }

  arrow::Status Reallocate(std::int64_t old_size, std::int64_t size, std::int64_t alignment,
                           std::uint8_t** buffer) override {
    if (!is_large(old_size) && !is_large(size))
      return ProxyMemoryPool::Reallocate(old_size, size, alignment, buffer);
    std::uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(size, alignment, &moved));
    std::copy_n(*buffer, std::min(old_size, size), moved);
    Free(std::exchange(*buffer, moved), old_size, alignment);
    return arrow::Status::OK();
  }

  void Free(std::uint8_t* buffer, std::int64_t size, std::int64_t alignment) override {
    if (!is_large(size)) return ProxyMemoryPool::Free(buffer, size, alignment);
    ::munmap(buffer, round_up(size, kHugePageBytes));
  }

 private:
  static bool is_large(std::int64_t size) { return std::cmp_greater(size, 2 * kHugePageBytes); }
};

}  // namespace

arrow::MemoryPool* memory_pool() {
  // Never destroyed, because a loader's threads may still run at exit.
  static auto* const pool = new MappingPool;
  return pool;
}

}  // namespace forebay::table
