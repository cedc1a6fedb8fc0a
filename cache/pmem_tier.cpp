#include <fcntl.h>
#include <fmt/core.h>
#include <libpmem2.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/units.hpp"
#include "cache/tier.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

template <auto destroy>
struct Pmem2Deleter {
  template <class Object>
  void operator()(Object* object) const {
    destroy(&object);
  }
};

bool is_on_tmpfs(const CacheFile& file) {
  struct statfs status {};
  return ::fstatfs(file.fd.get(), &status) == 0 && status.f_type == TMPFS_MAGIC;
}

class PmemTier final : public Tier {
 public:
  explicit PmemTier(const CacheFile& file)
      : file_{file.path, UniqueFd(::fcntl(file.fd.get(), F_DUPFD_CLOEXEC, 0)), file.size_bytes},
        backed_(!is_on_tmpfs(file)) {
    if (backed_) file.allocate(0, file.size_bytes);

    pmem2_source* source = nullptr;
    check(pmem2_source_from_fd(&source, file.fd.get()));
    const std::unique_ptr<pmem2_source, Pmem2Deleter<pmem2_source_delete>> own_source(source);
    pmem2_config* config = nullptr;
    check(pmem2_config_new(&config));
    const std::unique_ptr<pmem2_config, Pmem2Deleter<pmem2_config_delete>> own_config(config);

    // The weakest demand, which every file meets; the map then reports what it really has.
    check(pmem2_config_set_required_store_granularity(config, PMEM2_GRANULARITY_PAGE));
    check(pmem2_config_set_length(config, file.size_bytes));
    pmem2_map* map = nullptr;
    check(pmem2_map_new(&map, config, source));
    map_.reset(map);
  }

  [[nodiscard]] std::span<std::byte> bytes() const override {
    return {static_cast<std::byte*>(pmem2_map_get_address(map_.get())),
            pmem2_map_get_size(map_.get())};
  }

  void back(std::span<const std::byte> range) override {
    if (!backed_) file_.allocate(offset_of(range), range.size());
  }

  [[nodiscard]] bool is_dax() const override {
    return pmem2_map_get_store_granularity(map_.get()) != PMEM2_GRANULARITY_PAGE;
  }

  void persist(std::span<const std::byte> range) override {
    if (is_dax()) return pmem2_get_persist_fn(map_.get())(range.data(), range.size());
    // libpmem2 would call msync too, but it aborts the process if that fails.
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
  void check(int code) const {
    if (code != 0)
      throw Error(fmt::format("cannot map {}: {}", file_.path.string(), pmem2_errormsg()));
  }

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
  std::unique_ptr<pmem2_map, Pmem2Deleter<pmem2_map_delete>> map_;
};

}  // namespace

std::unique_ptr<Tier> map_tier(const CacheFile& file) { return std::make_unique<PmemTier>(file); }

}  // namespace forebay
