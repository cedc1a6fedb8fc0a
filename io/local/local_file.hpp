#pragma once

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <optional>

#include "base/notes.hpp"
#include "base/posix.hpp"
#include "io/listing.hpp"
#include "io/queue/io_setup.hpp"
#include "io/source.hpp"

namespace forebay {

// A file read with O_DIRECT, or, where that is refused, by buffered reads that drop their pages.
class LocalFile final : public Source {
 public:
  // How one piece is read.
  enum class Route { direct, page_cache, buffered };

  // Throws DataError. `notes` must outlive it. If the file is one of many, notes name their
  // `group`.
  LocalFile(const std::filesystem::path& path, IoSetup setup, Notes& notes, std::string group = "");

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::uint64_t size() const override;
  [[nodiscard]] Identity identity() const override;
  [[nodiscard]] bool is_on_device(std::uint64_t device) const override;
  [[nodiscard]] bool is_in_memory(Extent pages) const override;
  [[nodiscard]] std::string method() const override;
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override;
  void require_unchanged() const override;

  // The stamp at the time of opening.
  [[nodiscard]] FileStamp stamp() const { return FileStamp::of(opened_); }

  // The remaining members are for FileReader.
  [[nodiscard]] Route route_for(Extent extent) const;
  [[nodiscard]] int descriptor(Route route) const;
  // Makes later reads buffered.
  void give_up_direct_reads() const;
  void drop_pages(Extent extent) const;
  [[nodiscard]] StallWatch::Wait waiting() const { return {setup_.stalls.get(), name_}; }
  // The delay before retrying a call that has failed `failures` times, most recently with errno
  // `code`; nullopt if the call should not be retried.
  [[nodiscard]] std::optional<Clock::duration> retry_delay(int code, unsigned failures) const;

 private:
  // Sets errno if it fails.
  [[nodiscard]] UniqueFd open(int flags, struct stat& status) const;
  [[nodiscard]] std::uint64_t uncached_bytes(Extent extent) const;
  [[nodiscard]] bool samples_are_cached(Extent extent) const;

  std::string name_;
  std::string group_;
  IoSetup setup_;
  Notes& notes_;
  UniqueFd buffered_;
  UniqueFd direct_;
  struct stat opened_ {};
  mutable std::atomic<bool> direct_works_ = true;
  mutable std::atomic<bool> used_page_cache_ = false;
};

}  // namespace forebay
