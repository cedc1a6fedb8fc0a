#pragma once

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <optional>

#include "base/notes.hpp"
#include "base/posix.hpp"
#include "io/local/change_check.hpp"
#include "io/queue/io_setup.hpp"
#include "io/source.hpp"

namespace forebay {

// A file read with O_DIRECT, or, where that is refused, by buffered reads that drop their pages.
class LocalFile final : public Source {
 public:
  // How one piece is read.
  enum class Route { direct, page_cache, buffered };

  // A file as one of many that were listed.
  struct Member {
    std::string group;  // What notes name in place of the file.
    std::shared_ptr<ChangeCheck> changes;
    ChangeCheck::File listed;
  };

  // These throw DataError; for a member, also if it has changed. `notes` must outlive it.
  LocalFile(const std::filesystem::path& path, IoSetup setup, Notes& notes, std::string group = "");
  LocalFile(std::string path, IoSetup setup, Notes& notes, Member member);

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::uint64_t size() const override;
  [[nodiscard]] Identity identity() const override;
  [[nodiscard]] bool is_on_device(std::uint64_t device) const override;
  [[nodiscard]] bool is_in_memory(Extent pages) const override;
  [[nodiscard]] std::string method() const override;
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override;
  void require_unchanged() const override;
  [[nodiscard]] std::vector<Extent> take_touched() const override {
    return member_.changes->take_touched();
  }

  // The stamp at the time of opening.
  [[nodiscard]] FileStamp stamp() const { return FileStamp::of(opened_); }

  // The remaining members are for FileReader.
  [[nodiscard]] Route route_for(Extent extent) const;
  [[nodiscard]] int descriptor(Route route) const;
  // Makes later reads buffered.
  void give_up_direct_reads() const;
  void drop_pages(Extent extent) const;
  // Call after each read, before its bytes are used. Throws DataError if the file has changed.
  void check_read(std::uint64_t offset, Bytes bytes) const;
  [[nodiscard]] StallWatch::Wait waiting() const { return {setup_.stalls.get(), name_}; }
  // The delay before retrying a call that has failed `failures` times, most recently with errno
  // `code`; nullopt if the call should not be retried.
  [[nodiscard]] std::optional<Clock::duration> retry_delay(int code, unsigned failures) const;
  [[noreturn]] void throw_unreadable(std::uint64_t offset, std::string_view cause) const;

 private:
  void open_buffered();
  void open_direct();
  // Sets errno if it fails.
  [[nodiscard]] UniqueFd open(int flags, struct stat& status) const;
  void require_as_listed(const struct stat& status) const;
  [[nodiscard]] std::string read_page(std::uint64_t offset) const;
  [[nodiscard]] std::uint64_t uncached_bytes(Extent extent) const;
  [[nodiscard]] bool samples_are_cached(Extent extent) const;

  std::string name_;
  Member member_;
  IoSetup setup_;
  Notes& notes_;
  UniqueFd buffered_;
  UniqueFd direct_;
  // Set for a small member. It is read in one way, through `buffered_` even with O_DIRECT, since a
  // second open would cost as much as its read.
  std::optional<Route> only_route_;
  struct stat opened_ {};
  mutable std::atomic<bool> direct_works_ = true;
  mutable std::atomic<bool> used_page_cache_ = false;
};

}  // namespace forebay
