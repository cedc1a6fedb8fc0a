#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/units.hpp"
#include "cache/dax.hpp"
#include "cache/tier.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

bool is_on_tmpfs(const CacheFile& file) {
  struct statfs status {};
  return ::fstatfs(file.fd.get(), &status) == 0 && status.f_type == TMPFS_MAGIC;
}

class FileTier final : public Tier {
 public:
  explicit FileTier(const CacheFile& file)
      : file_{file.path, UniqueFd(::fcntl(file.fd.get(), F_DUPFD_CLOEXEC, 0)), file.size_bytes},
        backed_(!is_on_tmpfs(file)) {
    if (backed_) file.allocate(0, file.size_bytes);
    dax_ = DaxMapping::of(file);
    if (!dax_) pages_ = Mapping::of_file(file.fd.get(), file.size_bytes);
    bytes_ = dax_ ? dax_->bytes() : pages_.bytes();
  }

  [[nodiscard]] std::span<std::byte> bytes() const override { return bytes_; }

  void back(std::span<const std::byte> range) override {
    if (!backed_) file_.allocate(offset_of(range), range.size());
  }

  [[nodiscard]] bool is_dax() const override { return dax_ != nullptr; }

  void persist(std::span<const std::byte> range) override {
    if (dax_) return dax_->persist(range);
    const std::span<std::byte> pages = whole_pages(range);
    if (::msync(pages.data(), pages.size(), MS_SYNC) != 0) {
      throw Error(fmt::format("cannot flush {}: {}", file_.path.string(), errno_text()));
    }
  }

  void will_read(std::span<const std::byte> range) override {
    const std::span<std::byte> pages = whole_pages(range);
    ::madvise(pages.data(), pages.size(), MADV_WILLNEED);
  }

 private:
  [[nodiscard]] std::uint64_t offset_of(std::span<const std::byte> range) const {
    return static_cast<std::uint64_t>(range.data() - bytes().data());
  }

  [[nodiscard]] std::span<std::byte> whole_pages(std::span<const std::byte> range) const {
    const std::uint64_t offset = offset_of(range);
    const auto start = round_down(offset, static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE)));
    return bytes().subspan(start, offset + range.size() - start);
  }

  CacheFile file_;
  bool backed_;  // In full.
  std::unique_ptr<DaxMapping> dax_;
  Mapping pages_;  // Without DAX.
  std::span<std::byte> bytes_;
};

}  // namespace

std::unique_ptr<Tier> map_tier(const CacheFile& file) { return std::make_unique<FileTier>(file); }

}  // namespace forebay
