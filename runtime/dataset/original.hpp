#pragma once

#include "formats/format.hpp"
#include "runtime/dataset/index_directory.hpp"

namespace forebay {

// Tells whether a file is a copy of one that has an index in an IndexDirectory. Each indexed file
// leaves a pointer there, named by its size and a few of its pages. An edit may keep both, so more
// must hold:
//  - It is not the very file that was indexed, with a new ctime.
//  - It has the original's mtime or ETag. Or else it has another path, and its format checks each
//    record's framing as it is delivered.
class Original {
 public:
  // `settings` hashes all else that decides the index. Adds what it reads to `bytes_read`.
  // `directory` must outlive it. Throws DataError.
  Original(const IndexDirectory& directory, const Format& format, std::size_t file,
           std::uint64_t settings, std::uint64_t& bytes_read);

  // The name of the original's index, if the file has an original.
  [[nodiscard]] std::optional<std::string> find() const;
  // Makes the file the original of its copies. Its scan must have met no damage, which a copy may
  // not have.
  void publish(const std::string& index_name) const;

 private:
  struct Facts {
    std::uint64_t path;  // As a checksum.
    std::uint64_t inode;
    std::int64_t version;
  };

  const IndexDirectory& directory_;
  bool checks_framing_;
  Facts own_;
  std::string pointer_name_;
};

}  // namespace forebay
