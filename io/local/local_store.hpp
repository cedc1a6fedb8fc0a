#pragma once

#include "io/local/local_files.hpp"
#include "io/store.hpp"

namespace forebay {

// This machine's file systems. Links are followed; a dangling link is an empty file.
class LocalStore final : public Store {
 public:
  static constexpr std::size_t kLookUpsAtOnce = 64;

  // Whether a folder that cannot be listed is an error; or else is left out, as is a file that
  // cannot be read.
  enum class Unreadable { fails, is_left_out };

  // `notes` must outlive it and its sources.
  LocalStore(IoSetup io, Notes& notes, Unreadable unreadable = Unreadable::fails)
      : io_(std::move(io)), notes_(notes), unreadable_(unreadable) {}

  [[nodiscard]] std::vector<std::optional<Entry>> find(
      std::span<const std::string> paths) const override;
  [[nodiscard]] std::vector<std::vector<Entry>> list(
      std::span<const std::string> folders) const override;
  [[nodiscard]] std::string canonical(const std::string& path) const override {
    return canonical_path(path);
  }
  [[nodiscard]] std::unique_ptr<Source> open(const std::string& root,
                                             std::shared_ptr<const Listing> listing) const override;

 private:
  [[nodiscard]] std::optional<Entry> find_one(const std::string& path) const;
  // With their names alone.
  [[nodiscard]] std::vector<Entry> read_folder(const std::string& folder) const;
  // Adds what stat() tells; or clears the name of an entry that is to be left out.
  void describe(const std::string& folder, std::span<Entry> entries) const;

  IoSetup io_;
  Notes& notes_;
  Unreadable unreadable_;
};

}  // namespace forebay
