#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/notes.hpp"
#include "base/uninherited_fd.hpp"

namespace forebay {

// The ends of the names of a dataset's files. A file of any other kind is not the cache's own.
inline constexpr const char* kBlocksSuffix = ".blocks";
inline constexpr const char* kClassesSuffix = ".classes";
inline constexpr const char* kCopySuffix = ".unpacked";
inline constexpr const char* kIndexSuffix = ".index";
inline constexpr const char* kListingSuffix = ".files";
// Of a file that serves only those who hold it.
inline constexpr const char* kTemporarySuffix = ".tmp";

// An open file of the cache directory. While any process holds one, it is not evicted or shrunk. A
// forked child does not hold it.
struct CacheFile {
  std::filesystem::path path;
  UninheritedFd fd;
  std::uint64_t size_bytes = 0;
  std::uint64_t found_bytes = 0;   // Its length before it was reserved.
  bool is_allocated_late = false;  // A range at a time, whatever its file system.

  // Gives a range real space, as it must have before its mapping is touched. Throws Error.
  void allocate(std::uint64_t offset, std::uint64_t length) const;
};

// What the directory could give now to one named file and to new ones together.
struct CacheRoom {
  std::uint64_t bytes = 0;
  std::uint64_t held_bytes = 0;  // The part of `bytes` that the named file keeps while in use.
};

// Space in the cache for one process. Its file has no name, so the kernel frees it however the
// process ends; an empty, sparse file of the same length holds its place in the directory's limit.
class CacheLease {
 public:
  CacheLease(CacheFile marker, CacheFile file)
      : marker_(std::move(marker)), file_(std::move(file)) {}
  CacheLease(CacheLease&&) noexcept = default;
  CacheLease& operator=(CacheLease&&) = delete;
  ~CacheLease();

  [[nodiscard]] const CacheFile& file() const { return file_; }

 private:
  CacheFile marker_;
  CacheFile file_;
};

// Forebay's files under a cache directory, in a folder private to this user, within a limit that
// all processes keep together. There is no list of contents to go stale: the files are the list,
// and kernel locks, which die with their owners, mark those in use. Failures throw Error.
class CacheDirectory {
 public:
  // A process that was stopped while it held a lock costs others no more than this.
  static constexpr double kPatienceSeconds = 2;

  // Whether this user has had a cache there.
  static bool exists_under(const std::filesystem::path& root);

  // Whether other files may be evicted to make room.
  enum class Eviction { allowed, forbidden };

  // What is free in the memory behind a file system, where that may run out first.
  using FreeBytes = std::function<std::uint64_t()>;

  // Creates `root` and the private folder as needed. `notes` must outlive it.
  CacheDirectory(const std::filesystem::path& root, std::uint64_t limit_bytes, Eviction eviction,
                 Notes& notes, FreeBytes free_bytes = {});

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t device() const { return device_; }
  [[nodiscard]] bool is_in_memory() const { return is_on_tmpfs(folder_.get()); }

  [[nodiscard]] CacheRoom room_for(std::string_view name) const;

  // For space that this process holds outside the limit, and is about to free; and then has freed.
  void count_as_free(std::uint64_t bytes) const { soon_free_bytes_ += bytes; }
  void count_as_freed(std::uint64_t bytes) const { soon_free_bytes_ -= bytes; }

  // Only `use` marks the file as recently used, which puts off its eviction.
  enum class Purpose { use, look };
  [[nodiscard]] std::optional<CacheFile> find(const std::string& name,
                                              Purpose purpose = Purpose::use) const;
  // Maps all of a file that is never cut. The mapping holds no lock, so a child may inherit it.
  [[nodiscard]] Mapping map(const CacheFile& file) const;

  struct Listed {
    std::string name;
    std::uint64_t size_bytes;
    std::uint64_t allocated_bytes;
    std::pair<std::int64_t, std::int64_t> last_used;  // Seconds and nanoseconds.
    bool in_use;
  };
  // Oldest first. Here and in all else, a file that is not named as Forebay names its own is left
  // alone.
  [[nodiscard]] std::vector<Listed> files() const;
  // Returns false, and leaves the file, if a process is using it.
  bool remove_unless_used(const std::string& name) const;

  // Takes a file out of the directory, for its caller alone. nullopt if a process is using it.
  [[nodiscard]] std::optional<CacheFile> withdraw(const std::string& name) const;

  // Opens or creates `name`, with a length of `size_bytes`, not yet allocated. To stay within the
  // limit, it evicts files that nobody uses, oldest first; of a resident set, only as much of its
  // end as it must. If `name` is longer and nobody uses it, it is cut. If it is shorter, it grows
  // after a call of `before_growth`, during which nobody can open it.
  [[nodiscard]] CacheFile reserve(
      const std::string& name, std::uint64_t size_bytes,
      const std::function<void(const CacheFile&)>& before_growth = {}) const;
  // Undoes the growth of a reserved file, unless another process has come to use it.
  static void cancel(const CacheFile& file);
  // As reserve(), under a new name. If its holder dies, the next process to come removes it.
  [[nodiscard]] CacheFile reserve_temporary(std::uint64_t size_bytes) const;
  [[nodiscard]] CacheLease lease(std::uint64_t size_bytes) const;
  // An empty temporary file for `name`, with an exclusive lock; without a descriptor if another has
  // it.
  [[nodiscard]] CacheFile try_to_own(const std::string& name) const;
  // A file that vanishes when it is closed. It does not count against the limit.
  [[nodiscard]] CacheFile unnamed_file(std::uint64_t size_bytes) const;

  // Gives a temporary file a lasting name, in place of any file that had it.
  void publish(CacheFile& file, const std::string& name) const;
  // Those who hold the file keep its content.
  void remove(const std::string& name) const;
  // Removes unused files that can serve nobody: temporary ones, and those whose names start with
  // `family` but not with `current`.
  void tidy(std::string_view family, std::string_view current) const;

 private:
  struct Lock {
    ~Lock();
    UninheritedFd folder;
  };

  [[nodiscard]] Lock lock() const;
  [[nodiscard]] std::vector<Listed> list() const;
  [[nodiscard]] std::uint64_t capacity(const std::vector<Listed>& files) const;
  // Evicts other files until `name` can have `size_bytes` within the limit. False if it cannot.
  [[nodiscard]] bool evict_for(std::string_view name, std::uint64_t size_bytes) const;
  // Cuts `bytes` off the end of an unused file, which keeps its time of last use.
  [[nodiscard]] bool trim(const Listed& file, std::uint64_t bytes) const;
  [[nodiscard]] UninheritedFd open(const std::string& name, int flags) const;

  std::filesystem::path path_;
  UniqueFd folder_;
  std::uint64_t device_ = 0;
  std::uint64_t limit_bytes_;
  Eviction eviction_;
  Notes* notes_;
  FreeBytes free_bytes_;
  mutable std::uint64_t soon_free_bytes_ = 0;
};

}  // namespace forebay
