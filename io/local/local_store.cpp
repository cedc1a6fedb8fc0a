#include "io/local/local_store.hpp"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "forebay/error.hpp"
#include "io/local/file_reader.hpp"

namespace forebay {
namespace {

// Files opened to tell whether a stretch is in the page cache.
constexpr std::uint64_t kSampledFiles = 4;
constexpr std::uint64_t kFilesCheckedAtOnce = 16;

[[noreturn]] void throw_changed(const std::string& path) {
  throw DataError(fmt::format(
      "{}: the file has changed since it was listed; let its writer finish, then start again",
      path));
}

void require_as_listed(const LocalFile& opened, const Listing::File& listed) {
  if (opened.stamp() != listed.stamp) throw_changed(opened.name());
}

// A file takes two descriptors, and a loader has up to three readers. The rest are the program's.
std::uint32_t most_open_files() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::uint32_t>(std::clamp<rlim_t>(limit.rlim_cur / 16, 1, ReadQueue::kDepth));
}

class TreeSource final : public Source {
 public:
  TreeSource(std::string root, std::shared_ptr<const Listing> listing, IoSetup io, Notes& notes)
      : root_(std::move(root)), listing_(std::move(listing)), io_(std::move(io)), notes_(notes) {}

  [[nodiscard]] std::string name() const override { return root_.empty() ? "." : root_; }
  [[nodiscard]] std::uint64_t size() const override { return listing_->size_bytes(); }
  [[nodiscard]] Identity identity() const override {
    std::error_code failed;  // On failure, the name is used as it is.
    const std::string canonical = std::filesystem::canonical(name(), failed).string();
    return {(failed ? name() : canonical) + std::string("\0\0files", 7),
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
    const Listing::File* latest = nullptr;
    std::shared_ptr<const LocalFile> opened;
    return std::make_unique<FileReader>(
        [this, latest, opened](std::uint64_t offset) mutable {
          const Listing::File& file = listing_->file_at(offset);
          if (&file != latest) opened = open(file);
          latest = &file;
          return FileReader::FileOffset{opened, offset - file.start};
        },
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
        if (FileStamp::of(status) != file.stamp) throw_changed(path);
      } else if (errno == ENOENT) {
        throw DataError(path +
                        ": the file has been moved or removed since it was listed; put it back, or "
                        "start again");
      }
    }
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
      opened = std::make_shared<LocalFile>(path_of(file), std::move(io), notes_, name());
    } catch (const DataError&) {
      is_failing_ = true;
      throw;
    }
    is_failing_ = false;
    require_as_listed(*opened, file);
    return opened;
  }

  std::string root_;
  std::shared_ptr<const Listing> listing_;
  IoSetup io_;
  Notes& notes_;
  mutable std::atomic<std::uint64_t> checked_files_ = 0;
  mutable std::atomic<bool> is_failing_ = false;
};

Store::Entry entry_of(std::string name, const struct stat& status) {
  Store::Entry entry{std::move(name), S_ISDIR(status.st_mode), FileStamp::of(status)};
  // Inodes repeat from one file system to the next.
  if (entry.is_folder) entry.stamp = {status.st_ino ^ (status.st_dev << 40U), 0, 0, 0};
  return entry;
}

}  // namespace

std::vector<std::optional<Store::Entry>> LocalStore::find(
    std::span<const std::string> paths) const {
  std::vector<std::optional<Entry>> entries;
  for (const std::string& path : paths) {
    const StallWatch::Wait wait(io_.stalls.get(), path);
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) {
      if (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG) {
        throw DataError(fmt::format("{}: cannot open it: {}; check the path and its permissions",
                                    path, errno_text()));
      }
      entries.emplace_back();
    } else if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) {
      entries.emplace_back(entry_of("", status));
    } else {
      throw DataError(fmt::format("{}: not a regular file; save the dataset to a file", path));
    }
  }
  return entries;
}

std::vector<Store::Entry> LocalStore::list(const std::string& folder) const {
  std::optional<StallWatch::Wait> wait(std::in_place, io_.stalls.get(), folder);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.empty() ? "." : folder.c_str()),
                                                   ::closedir);
  std::vector<Entry> entries;
  while (stream) {
    wait.emplace(io_.stalls.get(), folder);
    errno = 0;
    const dirent* const next = ::readdir(stream.get());
    if (next == nullptr) break;
    const std::string name = next->d_name;
    if (name == "." || name == "..") continue;
    struct stat status {};
    if (::fstatat(::dirfd(stream.get()), name.c_str(), &status, 0) != 0) {
      if (errno != ENOENT && errno != ELOOP && unlistable_ == Unlistable::fails) break;
      entries.push_back({name});
    } else if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) {
      entries.push_back(entry_of(name, status));
    }
  }
  if (errno != 0 && unlistable_ == Unlistable::fails) {
    throw DataError(
        fmt::format("{}: cannot list it: {}; check its permissions", folder, errno_text()));
  }
  return entries;
}

std::unique_ptr<Source> LocalStore::open(const std::string& root,
                                         std::shared_ptr<const Listing> listing) const {
  if (listing->files().size() > 1) return open_local_files(root, std::move(listing), io_, notes_);
  const Listing::File& only = listing->files().front();
  auto file = std::make_unique<LocalFile>(join_path(root, listing->name(only)), io_, notes_);
  require_as_listed(*file, only);
  return file;
}

std::unique_ptr<Source> open_local_files(const std::string& root,
                                         std::shared_ptr<const Listing> listing, IoSetup io,
                                         Notes& notes) {
  return std::make_unique<TreeSource>(root, std::move(listing), std::move(io), notes);
}

}  // namespace forebay
