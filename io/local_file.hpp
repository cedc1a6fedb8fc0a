#pragma once

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <functional>

#include "base/notes.hpp"
#include "base/posix.hpp"
#include "forebay/options.hpp"
#include "io/listing.hpp"
#include "io/read_queue.hpp"
#include "io/source.hpp"

namespace forebay {

// How to read local files.
struct IoSetup {
  std::string queue_name;
  std::function<std::unique_ptr<ReadQueue>()> make_queue;
  bool use_page_cache = false;  // Take pages that are already there, rather than read them again.
  bool watches_for_writes = true;  // Off for files of the cache, whose times mark their last use.
};

// io_uring if `io` and the kernel allow it, else the pread pool. Throws Error if `io` insists on
// io_uring and it is not to be had.
IoSetup choose_io(Io io, Notes& notes);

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

  // As it was opened.
  [[nodiscard]] FileStamp stamp() const { return FileStamp::of(opened_); }

  // The rest serves its readers.
  [[nodiscard]] Route route_for(Extent extent) const;
  [[nodiscard]] int descriptor(Route route) const;
  // Makes later reads buffered.
  void give_up_direct_reads() const;
  void drop_pages(Extent extent) const;
  // Throws DataError if the file has been written since it was opened.
  void require_unchanged() const;

 private:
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
