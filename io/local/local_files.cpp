#include "io/local/local_files.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "io/local/file_reader.hpp"

namespace forebay {
namespace {

// Files opened to tell whether a stretch is in the page cache.
constexpr std::uint64_t kSampledFiles = 4;
constexpr std::uint64_t kFilesCheckedAtOnce = 16;

class TreeSource final : public Source {
 public:
  TreeSource(std::string root, std::shared_ptr<const Listing> listing, IoSetup io, Notes& notes)
      : root_(std::move(root)), listing_(std::move(listing)), io_(std::move(io)), notes_(notes) {}

  [[nodiscard]] std::string name() const override { return root_.empty() ? "." : root_; }
  [[nodiscard]] std::uint64_t size() const override { return listing_->size_bytes(); }
  [[nodiscard]] Identity identity() const override {
    return {canonical_path(name()) + std::string("\0\0files", 7),
            std::to_string(listing_->digest())};
  }
  [[nodiscard]] bool is_on_device(std::uint64_t device) const override {
    struct stat status {};
    return ::stat(path_of(listing_->files().front()).c_str(), &status) == 0 &&
           status.st_dev == device;
  }
  [[nodiscard]] std::string method() const override { return io_.queue_name; }

  [[nodiscard]] bool is_in_memory(Extent pages) const override {
    const Listing::File* previous = nullptr;
    for (std::uint64_t sample = 0; sample < kSampledFiles; ++sample) {
      const Listing::File& file =
          listing_->file_at(pages.offset + (pages.size - 1) * sample / (kSampledFiles - 1));
      if (&file == std::exchange(previous, &file)) continue;
      const std::uint64_t start = left_after(pages.offset, file.start);
      try {
        if (!open(file)->is_in_memory({start, pages.end() - file.start - start})) return false;
      } catch (const DataError&) {
        return false;  // The read will report the error.
      }
    }
    return true;
  }

  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override {
    const auto extent_at = [this](std::uint64_t offset) {
      const Listing::File& file = listing_->file_at(offset);
      return Extent{file.start, file.stamp.size};
    };
    return std::make_unique<FileReader>(
        FileReader::Files{extent_at,
                          [this](std::uint64_t offset) { return open(listing_->file_at(offset)); }},
        io_.make_queue(), most_open_files());
  }

  void require_unchanged() const override {
    const std::span<const Listing::File> files = listing_->files();
    for (std::uint64_t i = 0; i < std::min(kFilesCheckedAtOnce, files.size()); ++i) {
      const Listing::File& file = files[checked_files_++ % files.size()];
      if (file.stamp.size == 0) continue;  // The file may be a dangling link.
      const std::string path = path_of(file);
      const StallWatch::Wait wait(io_.stalls.get(), path);
      struct stat status {};
      if (::stat(path.c_str(), &status) == 0) {
        const FileStamp now = FileStamp::of(status);
        if (!now.has_size_and_mtime_of(file.stamp)) throw_rewritten(path);
        // Opening a file checks it. One that may no longer be read fails only a run that needs it.
        if (now.changed_ns != file.stamp.changed_ns &&
            ::faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0)
          std::ignore = open(file);
      } else if (errno == ENOENT) {
        throw DataError(path +
                        ": the file has been moved or removed since it was listed; put it back, or "
                        "start again");
      }
    }
  }
  [[nodiscard]] std::vector<Extent> take_touched() const override {
    return changes_->take_touched();
  }

 private:
  [[nodiscard]] std::string path_of(const Listing::File& file) const {
    return join_path(root_, listing_->name(file));
  }

  [[nodiscard]] std::shared_ptr<const LocalFile> open(const Listing::File& file) const {
    IoSetup io = io_;
    // Otherwise every queued file of a dead mount would wait out its retries before an error shows.
    if (is_failing_) io.first_retry_delay = {};
    std::shared_ptr<const LocalFile> opened;
    try {
      const auto number = static_cast<std::size_t>(&file - listing_->files().data());
      opened = std::make_shared<LocalFile>(
          path_of(file), std::move(io), notes_,
          LocalFile::Member{name(), changes_, {number, file.start, file.stamp}});
    } catch (const DataError&) {
      is_failing_ = true;
      throw;
    }
    is_failing_ = false;
    return opened;
  }

  std::string root_;
  std::shared_ptr<const Listing> listing_;
  IoSetup io_;
  Notes& notes_;
  std::shared_ptr<ChangeCheck> changes_ = std::make_shared<ChangeCheck>(listing_->files().size());
  mutable std::atomic<std::uint64_t> checked_files_ = 0;
  mutable std::atomic<bool> is_failing_ = false;
};

}  // namespace

std::uint32_t most_open_files() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  // A file takes up to two descriptors, and a loader has a few readers.
  return static_cast<std::uint32_t>(
      std::clamp<rlim_t>(limit.rlim_cur / 16, 1, FileReader::kMostPieces));
}

std::string canonical_path(const std::string& path) {
  std::error_code failed;
  const std::string canonical = std::filesystem::canonical(path.empty() ? "." : path, failed);
  return failed ? path : canonical;
}

std::unique_ptr<Source> open_local_files(const std::string& root,
                                         std::shared_ptr<const Listing> listing, IoSetup io,
                                         Notes& notes) {
  return std::make_unique<TreeSource>(root, std::move(listing), std::move(io), notes);
}

}  // namespace forebay
