#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/notes.hpp"
#include "io/listing.hpp"
#include "io/source.hpp"

namespace forebay {

// A place that holds files in folders: this machine's file systems, or a server. Paths are as users
// write them, and so may be URLs. Failures throw DataError.
class Store {
 public:
  struct Entry {
    std::string name;  // Within its folder.
    bool is_folder = false;
    FileStamp stamp{};  // A folder has only an inode, to detect loops of links.
  };

  virtual ~Store() = default;

  // These two take many paths, since each may be a round trip.
  // What each path is, or nullopt where there is nothing.
  [[nodiscard]] virtual std::vector<std::optional<Entry>> find(
      std::span<const std::string> paths) const = 0;
  // Each folder's entries, in any order.
  [[nodiscard]] virtual std::vector<std::vector<Entry>> list(
      std::span<const std::string> folders) const = 0;
  // A path in the one spelling that all its names share, after whatever tells this store apart.
  [[nodiscard]] virtual std::string canonical(const std::string& path) const = 0;
  // The listed files under `root`, at the listing's offsets; at least one must not be empty.
  // Reading a file that has changed since it was listed fails. The result may outlive the store.
  [[nodiscard]] virtual std::unique_ptr<Source> open(
      const std::string& root, std::shared_ptr<const Listing> listing) const = 0;
};

// Whether to list a file, or to enter a folder. `name` is relative to the root of the walk. A
// folder's entries come together and sorted, but folders may come out of order.
using WalkFilter = std::function<bool(const std::string& name, const Store::Entry& entry)>;

// Adds the files under `root` / `folder` to `listing`, in the order of comes_before(), with names
// relative to `root`.
void walk(const Store& store, const std::string& root, const std::string& folder,
          const WalkFilter& wanted, Listing::Builder& listing, Notes& notes);

}  // namespace forebay
