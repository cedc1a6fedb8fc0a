#pragma once

#include <memory>

#include "formats/fields/archive.hpp"
#include "formats/scan.hpp"

namespace forebay {

// The scan of a format whose files, its shards, each hold whole records. One object takes the
// dataset's files in turn. In place of a file, it can absorb another object that has taken only
// that file, perhaps in another process; the outcome must be the same.
class ShardScan {
 public:
  // What decides the outcome for a file, besides its bytes and the options.
  struct Inputs {
    std::string settings{};         // The same for a copy of the dataset.
    std::uint64_t sidecar_key = 0;  // Names the version of an index that lies beside the file.
  };

  virtual ~ShardScan() = default;

  // One with the same settings that has taken no file. This and inputs() are thread-safe.
  [[nodiscard]] virtual std::unique_ptr<ShardScan> fresh() const = 0;
  [[nodiscard]] virtual Inputs inputs(std::size_t /*file*/) const { return {}; }
  // How many bytes of a record it need not read, going by a file's first page.
  [[nodiscard]] virtual std::uint64_t skipped_bytes(Bytes /*head*/) const { return 0; }

  // Appends the file's records to `scan`. Throws DataError.
  virtual void take_file(std::size_t file, Scan& scan) = 0;
  // Saves or loads all that it has learnt from its files.
  virtual void transfer(Archive& archive) = 0;
  // `next` is of the same type. Returns false, and changes nothing, if the files so far would have
  // changed how its file is read. That file is then taken again, by this object.
  [[nodiscard]] virtual bool absorb(const ShardScan& next) = 0;
  // After the last file: gives `scan` its findings. Throws DataError.
  virtual void finish(Scan& scan) = 0;
};

}  // namespace forebay
