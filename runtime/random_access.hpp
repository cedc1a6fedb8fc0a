#pragma once

#include "runtime/job/block_memory.hpp"
#include "runtime/job/change_watch.hpp"
#include "runtime/pipeline/image_stage.hpp"

namespace forebay {

// A dataset's records by id, for a reader with an order of its own. A block that is to stay is read
// whole when it is first touched; any other record is read singly. For one thread at a time.
class RandomAccess {
 public:
  // It ignores the order options and `device`, and never skips a record. Throws
  // Error.
  RandomAccess(const FormatOpener& open, const Options& options, const Platform& platform);

  [[nodiscard]] const Job& job() const { return job_; }

  // Whether read() would not wait for the source. fetch() makes that so, and throws DataError.
  [[nodiscard]] bool is_in_memory(RecordId id) const;
  void fetch(RecordId id);

  // A batch of that one record, valid until the next call. With `id`, `epoch` decides an image's
  // random choices. Throws DataError.
  [[nodiscard]] const StagedBatch& read(RecordId id, std::uint64_t epoch);

 private:
  // Null if it has no place to stay.
  [[nodiscard]] const std::byte* address_of(BlockId block);
  void parse(RecordId id, StagedBatch& into);

  Job job_;
  BlockMemory memory_;
  std::vector<const std::byte*> addresses_;  // By block, of those that have been touched.
  std::unordered_set<BlockId> too_large_;
  ChangeWatch changes_;
  std::unique_ptr<RecordReader> singles_;
  std::optional<RecordId> single_id_;  // Of the latest record that was read singly.
  std::vector<std::byte> single_;
  BadRecords bad_records_;
  std::vector<FieldSpec> fields_;
  std::optional<ImageStage> images_;
  StagedBatch staged_;
  std::uint64_t reads_ = 0;
};

}  // namespace forebay
