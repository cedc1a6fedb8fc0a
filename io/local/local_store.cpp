#include "io/local/local_store.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "io/queue/call_pool.hpp"

namespace forebay {
namespace {

// How many of `count` look-ups make one call of a pool. More would leave its threads idle, or look
// slow to it.
std::size_t look_ups_in_a_call(std::size_t count) {
  return std::clamp<std::size_t>(count / (4 * LocalStore::kLookUpsAtOnce), 1, 16);
}

Store::Entry entry_of(std::string name, const struct stat& status) {
  Store::Entry entry{std::move(name), S_ISDIR(status.st_mode), FileStamp::of(status)};
  // Inodes repeat from one file system to the next.
  if (entry.is_folder) entry.stamp = {status.st_ino ^ (status.st_dev << 40U), 0, 0, 0};
  return entry;
}

[[noreturn]] void throw_unlistable(const std::string& folder) {
  throw DataError(
      fmt::format("{}: cannot list it: {}; check its permissions", folder, errno_text()));
}

}  // namespace

std::vector<std::optional<Store::Entry>> LocalStore::find(
    std::span<const std::string> paths) const {
  std::vector<std::optional<Entry>> entries(paths.size());
  CallPool pool(kLookUpsAtOnce);
  std::vector<std::future<void>> calls;
  const std::size_t step = look_ups_in_a_call(paths.size());
  for (std::size_t first = 0; first < paths.size(); first += step) {
    calls.push_back(pool.start([&, first] {
      for (std::size_t i = first; i < std::min(first + step, paths.size()); ++i)
        entries[i] = find_one(paths[i]);
    }));
  }
  for (std::future<void>& call : calls) call.get();
  return entries;
}

std::optional<Store::Entry> LocalStore::find_one(const std::string& path) const {
  const StallWatch::Wait wait(io_.stalls.get(), path);
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG) return std::nullopt;
    throw DataError(fmt::format("{}: cannot open it: {}; check the path and its permissions", path,
                                errno_text()));
  }
  if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) return entry_of("", status);
  throw DataError(fmt::format("{}: not a regular file; save the dataset to a file", path));
}

std::vector<std::vector<Store::Entry>> LocalStore::list(
    std::span<const std::string> folders) const {
  std::vector<std::vector<Entry>> lists;
  std::size_t count = 0;
  {
    CallPool pool(most_open_files());
    std::vector<std::future<std::vector<Entry>>> calls;
    for (const std::string& folder : folders)
      calls.push_back(pool.start([&] { return read_folder(folder); }));
    for (auto& call : calls) count += lists.emplace_back(call.get()).size();
  }

  // The folders take turns, since some file systems look up only one name at a time in each.
  CallPool pool(kLookUpsAtOnce);
  std::vector<std::future<void>> calls;
  const std::size_t step = look_ups_in_a_call(count);
  for (std::size_t first = 0; count > 0; first += step) {
    for (std::size_t i = 0; i < lists.size(); ++i) {
      if (first >= lists[i].size()) continue;
      const auto some = std::span(lists[i]).subspan(first, std::min(step, lists[i].size() - first));
      count -= some.size();
      calls.push_back(pool.start([&, i, some] { describe(folders[i], some); }));
    }
  }
  for (std::future<void>& call : calls) call.get();
  for (std::vector<Entry>& entries : lists)
    std::erase_if(entries, [](const Entry& entry) { return entry.name.empty(); });
  return lists;
}

std::vector<Store::Entry> LocalStore::read_folder(const std::string& folder) const {
  std::optional<StallWatch::Wait> wait(std::in_place, io_.stalls.get(), folder);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.empty() ? "." : folder.c_str()),
                                                   ::closedir);
  std::vector<Entry> entries;
  while (stream) {
    // A long folder is no stall.
    if (entries.size() % 64 == 0) wait.emplace(io_.stalls.get(), folder);
    errno = 0;
    const dirent* const next = ::readdir(stream.get());
    if (next == nullptr) break;
    if (!is_one_of(next->d_name, {".", ".."})) entries.push_back({next->d_name});
  }
  if (errno != 0 && unreadable_ == Unreadable::fails) throw_unlistable(folder);
  return entries;
}

void LocalStore::describe(const std::string& folder, std::span<Entry> entries) const {
  const StallWatch::Wait wait(io_.stalls.get(), folder);
  for (Entry& entry : entries) {
    const std::string path = join_path(folder, entry.name);
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) {
      if (errno == ENOENT || errno == ELOOP) continue;
      if (unreadable_ == Unreadable::fails) throw_unlistable(folder);
      entry = {};
      continue;
    }
    const bool is_listed =
        S_ISDIR(status.st_mode) ||
        (S_ISREG(status.st_mode) && (unreadable_ == Unreadable::fails ||
                                     ::faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0));
    entry = is_listed ? entry_of(std::move(entry.name), status) : Entry{};
  }
}

std::unique_ptr<Source> LocalStore::open(const std::string& root,
                                         std::shared_ptr<const Listing> listing) const {
  if (listing->files().size() > 1) return open_local_files(root, std::move(listing), io_, notes_);
  const Listing::File& only = listing->files().front();
  auto file = std::make_unique<LocalFile>(join_path(root, listing->name(only)), io_, notes_);
  if (!file->stamp().has_size_and_mtime_of(only.stamp)) throw_rewritten(file->name());
  return file;
}

}  // namespace forebay
