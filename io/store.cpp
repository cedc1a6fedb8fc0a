#include "io/store.hpp"

#include <algorithm>

namespace forebay {
namespace {

struct Walk {
  const Store& store;
  const std::string& root;
  const WalkFilter& wanted;
  Listing::Builder& listing;
  Notes& notes;
  std::vector<std::uint64_t> ancestors{};

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than a path can be long.
  void visit(const std::string& folder, std::uint64_t inode) {
    if (inode != 0 && std::ranges::count(ancestors, inode) > 0) return;
    std::vector<Store::Entry> entries = store.list(join_path(root, folder));
    std::ranges::sort(entries, comes_before, &Store::Entry::name);
    ancestors.push_back(inode);
    for (const Store::Entry& entry : entries) {
      const std::string name = join_path(folder, entry.name);
      if (!wanted(name, entry)) continue;
      entry.is_folder ? visit(name, entry.stamp.inode) : listing.add(name, entry.stamp);
      notes.progress("listing", listing.files(), 0);
    }
    ancestors.pop_back();
  }
};

}  // namespace

void walk(const Store& store, const std::string& root, const std::string& folder,
          const WalkFilter& wanted, Listing::Builder& listing, Notes& notes) {
  const std::array path{join_path(root, folder.empty() && root.empty() ? "." : folder)};
  const std::optional<Store::Entry> top = store.find(path).front();
  if (top && top->is_folder)
    Walk{store, root, wanted, listing, notes}.visit(folder, top->stamp.inode);
}

}  // namespace forebay
