#pragma once

#include "io/local/local_file.hpp"
#include "io/store.hpp"

namespace forebay {

// This machine's file systems. Links are followed; a dangling link is an empty file.
class LocalStore final : public Store {
 public:
  // Whether a folder that cannot be listed is an error, or holds nothing.
  enum class Unlistable { fails, is_empty };

  // `notes` must outlive it and its sources.
  LocalStore(IoSetup io, Notes& notes, Unlistable unlistable = Unlistable::fails)
      : io_(std::move(io)), notes_(notes), unlistable_(unlistable) {}

  [[nodiscard]] std::vector<std::optional<Entry>> find(
      std::span<const std::string> paths) const override;
  [[nodiscard]] std::vector<Entry> list(const std::string& folder) const override;
  [[nodiscard]] std::unique_ptr<Source> open(const std::string& root,
                                             std::shared_ptr<const Listing> listing) const override;

 private:
  IoSetup io_;
  Notes& notes_;
  Unlistable unlistable_;
};

// Like LocalStore::open(), but even a single file is reopened by each reader and padded to pages.
std::unique_ptr<Source> open_local_files(const std::string& root,
                                         std::shared_ptr<const Listing> listing, IoSetup io,
                                         Notes& notes);

}  // namespace forebay
