#pragma once

#include <deque>

#include "frontends/preload/host/process.hpp"
#include "io/listing.hpp"

namespace forebay::preload {

// Serves the calls on plain files. Each named path is one dataset, of all the files under it.
class Files final : public FileCalls {
 public:
  // `process` must outlive it.
  explicit Files(Process& process) : process_(process) {}

  Token identify(const Name& name, int fd) noexcept override;
  ssize_t read(Token token, int fd, const iovec* parts, int count, off_t offset,
               std::uint32_t& pass) noexcept override;
  void count_passed(std::size_t size) noexcept override {
    process_.session().counters().from_source += size;
  }
  void mapped(Token token, const MapCall& call) noexcept override;
  void opened_for_writing(int fd) noexcept override;

 private:
  // Guarded by the process's lock.
  struct Tree {
    std::filesystem::path root;
    Process::LazyDataset served{};
    std::shared_ptr<const Listing> listing{};  // That of the served dataset.
  };
  struct Opened {
    std::string_view name;
    FileStamp stamp;
  };
  // A file that is still as it was listed.
  struct Served {
    std::shared_ptr<ServedDataset> dataset;
    Listing::File file;
  };

  Token token_for(const std::filesystem::path& root, const Opened& opened);
  [[nodiscard]] bool is_outdated(const Listing& listing, const Opened& opened) const;
  // `opened` may be null.
  std::shared_ptr<ServedDataset> dataset_of(Tree& tree, Process::Lock& lock, const Opened* opened);
  std::optional<Served> look_up(Token token, int fd);
  // Says how much it could fill; less than all only if the source fails.
  std::uint64_t fill(const Served& served, int fd, std::uint64_t offset, std::span<std::byte> into,
                     std::uint32_t& pass) const;

  Process& process_;
  std::deque<Tree> trees_;
};

}  // namespace forebay::preload
