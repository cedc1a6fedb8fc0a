#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>

#include "base/memory.hpp"
#include "base/units.hpp"
#include "cache/dax.hpp"
#include "cache/region.hpp"

namespace forebay {
namespace {

class FileRegion final : public Region {
 public:
  explicit FileRegion(const CacheFile& file)
      : file_{file.path, UniqueFd(::fcntl(file.fd.get(), F_DUPFD_CLOEXEC, 0)), file.size_bytes},
        on_tmpfs_(is_on_tmpfs(file.fd.get())),
        backed_(!file.is_allocated_late && !on_tmpfs_) {
    if (backed_) file.allocate(0, file.size_bytes);
    dax_ = DaxMapping::of(file);
    if (!dax_) pages_ = Mapping::of_file(file.fd.get(), file.size_bytes);
    bytes_ = dax_ ? dax_->bytes() : pages_.bytes();
    // A mapping would keep the file's lock and its space alive in a forked child.
    ::madvise(bytes_.data(), bytes_.size(), MADV_DONTFORK);
  }

  [[nodiscard]] std::span<std::byte> bytes() const override { return bytes_; }

  void back(std::span<const std::byte> range) override {
    if (backed_) return;
    if (on_tmpfs_) ask_for_huge_pages(range);
    file_.allocate(offset_of(range), range.size());
  }

  void will_overwrite(std::span<const std::byte> pages) override {
    // Unlike a hole, this keeps its space. If the file system cannot do it, the pages are read.
    if (backed_ && !dax_ && absent_bytes(whole_pages(pages)) > 0) {
      ::fallocate(file_.fd.get(), FALLOC_FL_ZERO_RANGE, static_cast<off_t>(offset_of(pages)),
                  static_cast<off_t>(pages.size()));
    }
  }

  // The page cache is left to the kernel. On a busy disk an msync takes seconds, and other jobs
  // would wait that long for a block that is already in their memory.
  void persist(std::span<const std::byte> range) override {
    if (dax_) dax_->persist(range);
  }

 private:
  // Huge pages fill faster than small ones, but tmpfs is seldom set to give them. Only a hint: it
  // takes Linux 6.1, and free memory in large pieces.
  void ask_for_huge_pages(std::span<const std::byte> range) const {
    constexpr int kCollapse = 25;  // MADV_COLLAPSE, which older headers lack.
    struct statvfs space {};
    // A range that does not fit must leave nothing behind.
    if (::fstatvfs(file_.fd.get(), &space) != 0 || space.f_bavail * space.f_frsize < range.size())
      return;
    const std::uint64_t end = round_down(offset_of(range) + range.size(), kHugePageBytes);
    for (std::uint64_t at = round_up(offset_of(range), kHugePageBytes); at < end;
         at += kHugePageBytes) {
      // The kernel fills the holes around a page, but leaves an empty range alone.
      if (preallocate(file_.fd.get(), at, kPageBytes) != 0 ||
          ::madvise(bytes_.data() + at, kHugePageBytes, kCollapse) != 0)
        return;
    }
  }

  CacheFile file_;
  bool on_tmpfs_;
  bool backed_;  // Whether the whole file was allocated at the start.
  std::unique_ptr<DaxMapping> dax_;
  Mapping pages_;  // Without DAX.
  std::span<std::byte> bytes_;
};

}  // namespace

std::unique_ptr<Region> map_file(const CacheFile& file) {
  return std::make_unique<FileRegion>(file);
}

}  // namespace forebay
