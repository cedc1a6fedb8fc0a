#include "cache/region.hpp"

#ifdef FOREBAY_MEMKIND

#include <memkind.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.hpp"
#include "base/shared_library.hpp"
#include "base/units.hpp"

#define MEMKIND(name) FOREBAY_SYMBOL(library(), memkind_##name)

namespace forebay {
namespace {

const SharedLibrary& library() {
  static const SharedLibrary memkind("libmemkind.so.0", "libmemkind0");
  return memkind;
}

class MemkindRegion final : public Region {
 public:
  // The allocator may hand out, and would keep, pages that have been used.
  explicit MemkindRegion(std::span<std::byte> bytes) : bytes_(bytes) {
    drop_pages();
    // After a fork, each store would otherwise copy a page, and so take more of the node.
    ::madvise(bytes_.data(), bytes_.size(), MADV_WIPEONFORK);
  }
  MemkindRegion(const MemkindRegion&) = delete;
  MemkindRegion& operator=(const MemkindRegion&) = delete;
  ~MemkindRegion() override {
    drop_pages();
    ::madvise(bytes_.data(), bytes_.size(), MADV_KEEPONFORK);
    free_(nullptr, bytes_.data());
  }

  [[nodiscard]] std::span<std::byte> bytes() const override { return bytes_; }

  void back(std::span<const std::byte> range) override {
    const std::span<std::byte> pages = whole_pages(range);
    for (std::uint64_t at = 0; at < pages.size(); at += kPageBytes)
      __atomic_fetch_add(reinterpret_cast<volatile char*>(&pages[at]), 0, __ATOMIC_RELAXED);
  }

 private:
  void drop_pages() const { ::madvise(bytes_.data(), bytes_.size(), MADV_DONTNEED); }

  decltype(&memkind_free) free_ = MEMKIND(free);
  std::span<std::byte> bytes_;
};

}  // namespace

bool has_memkind() { return static_cast<bool>(library()); }

std::unique_ptr<Region> allocate_by_memkind(std::uint64_t size_bytes) {
  void* data = nullptr;
  // It aborts where NUMA calls are forbidden, as they are in many containers.
  if (::syscall(SYS_get_mempolicy, nullptr, nullptr, 0, nullptr, 0) != 0 || !has_memkind())
    return nullptr;
  memkind* const kind = *FOREBAY_SYMBOL(library(), MEMKIND_DAX_KMEM);
  if (MEMKIND(check_available)(kind) != 0 ||
      MEMKIND(posix_memalign)(kind, &data, kHugePageBytes, round_up(size_bytes, kHugePageBytes)) !=
          0) {
    return nullptr;
  }
  return std::make_unique<MemkindRegion>(std::span(static_cast<std::byte*>(data), size_bytes));
}

}  // namespace forebay

#else

bool forebay::has_memkind() { return false; }

std::unique_ptr<forebay::Region> forebay::allocate_by_memkind(std::uint64_t /*size_bytes*/) {
  return nullptr;
}

#endif
