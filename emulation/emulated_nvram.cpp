#include "emulation/emulated_nvram.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include "base/checksum.hpp"
#include "base/memory.hpp"
#include "base/uninherited_fd.hpp"
#include "emulation/power_cut_region.hpp"
#include "forebay/error.hpp"

namespace forebay {
namespace {

// A shorter sleep would take twice as long as it should.
constexpr double kShortestSleepSeconds = 100e-6;
constexpr double kTurnSeconds = 500e-6;
constexpr double kSlackSeconds = std::chrono::duration<double>(NvramModel::kSlack).count();

Medium::Traits traits_of(const NvramProfile& profile, const CacheDirectory* cache) {
  const bool is_paged = cache != nullptr && !cache->is_in_memory();
  return {.kind = "emulated",
          .description = profile.describe(),
          .remark = is_paged ? "the NVRAM is emulated in the page cache of a disk, which may add "
                               "delays of its own; for steady figures, name a `cache` on tmpfs"
                             : "the NVRAM is emulated",
          .is_paged = is_paged,
          .is_timed = true};
}

// The mapping keeps the file in use. Once nobody has it, it is removed, as any temporary file is.
Mapping map_timeline(const CacheDirectory* cache, std::string& why_unshared) {
  static_assert(sizeof(NvramModel::Timeline) <= kPageBytes);
  // Named by the boot, since a timeline means nothing on another host or after a reboot.
  const std::string name = fmt::format(
      "{:016x}-emulated-nvram{}",
      checksum(FOREBAY_VERSION + read_start("/proc/sys/kernel/random/boot_id")), kTemporarySuffix);
  try {
    if (cache != nullptr) {
      cache->tidy(name, name);  // A job that was killed may have left it busy.
      const CacheFile file = cache->reserve(name, kPageBytes);
      file.allocate(0, kPageBytes);
      return Mapping::of_file(file.fd.get(), kPageBytes);
    }
  } catch (const Error& error) {
    why_unshared = error.what();
  }
  return Mapping::anonymous(kPageBytes);
}

}  // namespace

class EmulatedNvram::Piece final : public Region {
 public:
  Piece(EmulatedNvram& device, const CacheFile& file)
      : device_(device),
        file_(UniqueFd(::fcntl(file.fd.get(), F_DUPFD_CLOEXEC, 0))),
        memory_(map_file(file)) {
    if (device.power_cut_bytes_) {
      auto losing = std::make_unique<PowerCutRegion>(std::move(memory_));
      losing_ = losing.get();
      memory_ = std::move(losing);
    }
    const std::lock_guard lock(device_.mutex_);
    device_.pieces_.push_back(this);
  }
  ~Piece() override {
    const std::lock_guard lock(device_.mutex_);
    std::erase(device_.pieces_, this);
    if (device_.has_power_) return;
    // A job that still uses the file has checked its blocks, and would not notice them change.
    if (::flock(file_.get(), LOCK_EX | LOCK_NB) == 0) {
      losing_->reboot();
    } else {
      device_.notes_->warn(
          "the power cut lost nothing after all, since another job uses the cache");
    }
  }

  [[nodiscard]] std::span<std::byte> bytes() const override { return memory_->bytes(); }
  void back(Range range) override { memory_->back(range); }
  void will_overwrite(Range pages) override { memory_->will_overwrite(pages); }
  void persist(Range range) override {
    if (losing_ != nullptr) losing_->persist(range);
  }
  [[nodiscard]] std::uint64_t cut_power(std::uint64_t seed) const {
    return losing_->cut_power(seed);
  }

 private:
  EmulatedNvram& device_;
  UninheritedFd file_;
  std::unique_ptr<Region> memory_;
  PowerCutRegion* losing_ = nullptr;  // Points to `memory_` if the power may fail.
};

EmulatedNvram::EmulatedNvram(const NvramProfile& profile, const CacheDirectory* cache,
                             std::uint64_t seed, std::shared_ptr<Notes> notes)
    : Medium(traits_of(profile, cache)),
      power_cut_bytes_(profile.power_cut_bytes),
      turn_bytes_(round_up(static_cast<std::uint64_t>(profile.write_rate * kTurnSeconds))),
      seed_(seed),
      notes_(std::move(notes)),
      timeline_(map_timeline(cache, why_unshared_)),
      model_(profile, *reinterpret_cast<NvramModel::Timeline*>(timeline_.data())) {}

std::optional<Medium::Traffic> EmulatedNvram::traffic() const {
  const std::lock_guard lock(mutex_);
  return traffic_;
}

std::unique_ptr<Region> EmulatedNvram::map(const CacheFile& file) {
  if (power_cut_bytes_)
    notes_->note(
        fmt::format("the power will be cut if {} are written", format_size(*power_cut_bytes_)));
  if (!why_unshared_.empty())
    notes_->note("other jobs do not share this emulated device: " + why_unshared_);
  return std::make_unique<Piece>(*this, file);
}

bool EmulatedNvram::holds(const std::byte* address) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(pieces_,
                             [&](const Piece* piece) { return lies_in(piece->bytes(), address); });
}

void EmulatedNvram::did_write(Range range, Clock::time_point start) {
  thread_local const std::uint32_t writer = new_writer();
  for (std::uint64_t done = 0; done < range.size(); done += turn_bytes_) {
    start = store(writer, range.subspan(done, std::min(turn_bytes_, range.size() - done)), start);
    std::this_thread::sleep_until(start);
  }
}

void EmulatedNvram::did_read(std::span<const Range> ranges, Clock::time_point start) {
  // What this thread has yet to wait; negative if it has been too slow, or has overslept.
  thread_local double owed_seconds = 0;
  const NvramModel::Charge charge = model_.load(ranges, start);
  owed_seconds += charge.thread_seconds - seconds_since(start);
  const double late_seconds = std::max(0.0, -kSlackSeconds - owed_seconds);
  owed_seconds += late_seconds;
  if (const double busy = -seconds_since(charge.finished); busy > 0)
    owed_seconds = std::max(owed_seconds, busy);
  if (owed_seconds > kShortestSleepSeconds) {
    const auto asleep = Clock::now();
    std::this_thread::sleep_for(duration_of(owed_seconds));
    owed_seconds -= seconds_since(asleep);
  }

  const std::lock_guard lock(mutex_);
  traffic_.read_bytes += charge.bytes;
  traffic_.busy_seconds += charge.device_seconds;
  traffic_.late_seconds += late_seconds;
  load_seconds_ += charge.thread_seconds;
  if (traffic_.late_seconds > 0.1 + 0.1 * load_seconds_ &&
      !std::exchange(has_told_of_lateness_, true)) {
    notes_->note(
        "this host read the emulated tier more slowly than its profile allows; where the tier sets "
        "the rate, the real device would be faster");
  }
}

Clock::time_point EmulatedNvram::store(std::uint32_t writer, Range range, Clock::time_point start) {
  const NvramModel::Charge charge = model_.store(writer, range, start);
  const std::lock_guard lock(mutex_);
  traffic_.written_bytes += charge.bytes;
  traffic_.busy_seconds += charge.device_seconds;
  if (power_cut_bytes_ && traffic_.written_bytes >= *power_cut_bytes_) lose_unflushed_stores();
  return std::max(charge.finished, start + duration_of(charge.thread_seconds));
}

void EmulatedNvram::cut_power() {
  const std::lock_guard lock(mutex_);
  lose_unflushed_stores();
}

void EmulatedNvram::lose_unflushed_stores() {
  if (!std::exchange(has_power_, false)) return;
  std::uint64_t lost_bytes = 0;
  for (const Piece* piece : pieces_) lost_bytes += piece->cut_power(seed_);
  notes_->note(fmt::format(
      "the emulated power cut, after {} were written, lost {} of unflushed stores; the next run "
      "finds the cache as it was then",
      format_size(traffic_.written_bytes), format_size(lost_bytes)));
}

}  // namespace forebay
