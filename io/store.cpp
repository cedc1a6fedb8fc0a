#include "io/store.hpp"

#include <algorithm>
#include <map>

namespace forebay {
namespace {

// Goes depth first. With each folder, it lists those that it will come to next.
class Walk {
 public:
  Walk(const Store& store, const std::string& root, const WalkFilter& wanted,
       Listing::Builder& listing, Notes& notes)
      : store_(store), root_(root), wanted_(wanted), listing_(listing), notes_(notes) {}

  void run(const std::string& folder, std::uint64_t inode) {
    unlisted_[folder] = {inode};
    visit(folder);
  }

 private:
  static constexpr std::size_t kFoldersAtOnce =
      128;  // Some servers look up one name at a time in each.
  static constexpr std::size_t kMostEntriesAhead = 1U << 18U;

  // Of a folder and its ancestors, to detect loops of links.
  using Inodes = std::vector<std::uint64_t>;

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than a path can be long.
  void visit(const std::string& folder) {
    if (!listed_.contains(folder)) list_next_folders();
    const std::vector<Store::Entry> entries = std::move(listed_.extract(folder).mapped());
    entries_ahead_ -= entries.size();
    for (const Store::Entry& entry : entries) {
      entry.is_folder ? visit(entry.name) : listing_.add(entry.name, entry.stamp);
      notes_.progress("listing", listing_.files(), 0);
    }
  }

  void list_next_folders() {
    std::vector<std::pair<std::string, Inodes>> folders;
    std::vector<std::string> paths;
    while (!unlisted_.empty() &&
           folders.size() < (entries_ahead_ < kMostEntriesAhead ? kFoldersAtOnce : 1)) {
      folders.emplace_back(*unlisted_.begin());
      unlisted_.erase(unlisted_.begin());
      paths.push_back(join_path(root_, folders.back().first));
    }
    std::vector<std::vector<Store::Entry>> lists = store_.list(paths);
    for (std::size_t i = 0; i < lists.size(); ++i)
      take(folders[i].first, folders[i].second, std::move(lists[i]));
  }

  void take(const std::string& folder, const Inodes& inodes, std::vector<Store::Entry> entries) {
    // No name has a slash, so this is the order of comes_before().
    std::ranges::sort(entries, {}, &Store::Entry::name);
    // A share may list a name twice, while its folder changes.
    const auto is_same = [](const Store::Entry& a, const Store::Entry& b) {
      return a.name == b.name && a.is_folder == b.is_folder;
    };
    entries.erase(std::unique(entries.begin(), entries.end(), is_same), entries.end());
    std::vector<Store::Entry>& kept = listed_[folder];
    for (Store::Entry& entry : entries) {
      std::string name = join_path(folder, entry.name);
      if (!wanted_(name, entry)) continue;
      if (entry.is_folder) {
        if (entry.stamp.inode != 0 && std::ranges::count(inodes, entry.stamp.inode) > 0) continue;
        (unlisted_[name] = inodes).push_back(entry.stamp.inode);
      }
      kept.push_back({std::move(name), entry.is_folder, entry.stamp});
    }
    entries_ahead_ += kept.size();
  }

  const Store& store_;
  const std::string& root_;
  const WalkFilter& wanted_;
  Listing::Builder& listing_;
  Notes& notes_;
  // By name relative to the root, as are the names of the entries.
  std::map<std::string, Inodes, decltype(&comes_before)> unlisted_{&comes_before};
  std::map<std::string, std::vector<Store::Entry>> listed_;
  std::size_t entries_ahead_ = 0;
};

}  // namespace

void walk(const Store& store, const std::string& root, const std::string& folder,
          const WalkFilter& wanted, Listing::Builder& listing, Notes& notes) {
  const std::array path{join_path(root, folder.empty() && root.empty() ? "." : folder)};
  const std::optional<Store::Entry> top = store.find(path).front();
  if (top && top->is_folder)
    Walk(store, root, wanted, listing, notes).run(folder, top->stamp.inode);
}

}  // namespace forebay
