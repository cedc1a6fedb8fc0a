#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "base/text.hpp"
#include "io/listing.hpp"
#include "io/source.hpp"

namespace forebay {

// Tells a file that has been rewritten from one that has only been touched, by chmod, chown or a
// link. Both get a new ctime, and a writer may put the old mtime back. So this keeps the checksums
// of a few pages that have been read from each file, and reads them again when its ctime changes.
// Inode numbers are ignored, since a bucket's mount gives out new ones. Thread-safe.
class ChangeCheck {
 public:
  struct File {
    std::size_t number;
    std::uint64_t start;  // In its source.
    FileStamp stamp;      // At the start of the run.
  };
  enum class Verdict { same, touched, rewritten };
  // The file's bytes from an offset to the end of that page. Throws DataError.
  using ReadPage = std::function<std::string(std::uint64_t offset)>;

  explicit ChangeCheck(std::size_t files) : files_(files) {}

  // `bytes` have been read from the start of a page, and the file has been checked since.
  void remember(const File& file, std::uint64_t offset, Bytes bytes);
  // Each new ctime gives `touched` only once.
  Verdict check(const File& file, const FileStamp& now, const ReadPage& read_page);
  // As Source::take_touched().
  std::vector<Extent> take_touched();

 private:
  struct Page {
    std::uint64_t end = 0;  // In the source; 0 for none.
    std::uint64_t checksum = 0;
  };

  Page& page_of(const File& file, std::uint64_t part);

  std::size_t files_;
  std::mutex mutex_;
  std::vector<Page> pages_;
  std::vector<std::optional<std::int64_t>> accepted_ns_;  // By file; empty until one is touched.
  std::vector<Extent> touched_;
};

}  // namespace forebay
