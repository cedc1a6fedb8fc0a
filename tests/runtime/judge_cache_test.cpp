#include "runtime/job/judge_cache.hpp"

#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

// On a device of its own, and as fast as memory.
class FastSource final : public Source {
 public:
  [[nodiscard]] std::string name() const override { return "fast"; }
  [[nodiscard]] std::uint64_t size() const override { return 4 * kGiB; }
  [[nodiscard]] Identity identity() const override { return {}; }
  [[nodiscard]] bool is_on_device(std::uint64_t /*device*/) const override { return false; }
  [[nodiscard]] bool is_in_memory(Extent /*pages*/) const override { return false; }
  [[nodiscard]] std::string method() const override { return ""; }
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override {
    struct Instant final : Reader {
      void submit(std::uint64_t /*offset*/, std::span<std::byte> /*into*/, std::uint64_t tag,
                  Target /*target*/) override {
        queued.push_back({tag, nullptr});
      }
      std::span<const Finished> poll() override { return ended = std::exchange(queued, {}); }
      std::span<const Finished> wait() override { return poll(); }
      std::vector<Finished> queued;
      std::vector<Finished> ended;
    };
    return std::make_unique<Instant>();
  }
};

struct Unread final : Format {
  using Format::Format;
  [[nodiscard]] std::string_view name() const override { return "unread"; }
};

TEST_F(FormatTest, TheDefaultCacheGetsNoBlocksOnADiskThatIsSlowerThanTheSource) {
  const Unread format{FileSet(std::make_shared<FastSource>())};
  const auto verdict_at = [&](double write_rate) {
    Platform platform = choose_platform(options_, std::make_shared<QuietNotes>());
    platform.cache_write_rate = [=](const CacheDirectory& cache) {
      EXPECT_GT(probe_write_rate(cache), 0);
      return write_rate;
    };
    return judge_cache(Context(options_, platform, CacheDirectory::Eviction::allowed), format);
  };
  options_.strategy = Strategy::automatic;
  EXPECT_FALSE(verdict_at(100e6).is_useless());
  options_.cache.clear();
  ::setenv("XDG_CACHE_HOME", (directory_ / "home").c_str(), 1);
  EXPECT_THAT(verdict_at(100e6).why_useless, HasSubstr("a slower disk than the dataset"));
  EXPECT_FALSE(verdict_at(1e18).is_useless());
  ::unsetenv("XDG_CACHE_HOME");
}

}  // namespace
}  // namespace forebay::test
