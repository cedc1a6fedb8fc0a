#pragma once

#include "runtime/pipeline/bad_records.hpp"
#include "runtime/pipeline/staged_batch.hpp"
#include "runtime/pipeline/thread_pool.hpp"
#include "runtime/recipe/transform.hpp"

namespace forebay {

// The second step of a batch whose images are decoded. Its records are parsed into a batch that the
// stage keeps, so their blocks can go at once, and are then staged with pixels in place of files.
// For one thread at a time.
class ImageStage {
 public:
  struct Setup {
    const ImageTransform& transform;
    std::span<const FieldSpec> parsed_fields;
    std::uint64_t ordinary_bytes;  // As for BatchPool.
    BadRecords& bad_records;
    Notes& notes;
    ThreadPool* image_threads;  // Null to decode on the calling thread.
    bool leaves_jpegs = false;  // Plain JPEGs are staged as files, for the trainer to decode.
  };
  struct Origin {
    std::uint64_t id;
    std::uint64_t offset;  // In the source.
    std::uint64_t seed;
  };

  explicit ImageStage(const Setup& setup);

  [[nodiscard]] const ImageTransform& transform() const { return setup_.transform; }

  // Where to parse up to `records`, of `stored_bytes` in all.
  [[nodiscard]] StagedBatch& begin(std::size_t records, std::uint64_t stored_bytes);
  // Begins and fills `staged`. `origins` are of all those records, even any that were left out.
  // Throws as BadRecords does, and Stopped.
  void finish(std::span<const Origin> origins, StagedBatch& staged);

 private:
  struct Image {
    Origin origin{};
    std::vector<FieldValue> inputs;
    // These two are by output.
    std::vector<ImageTransform::Form> forms;
    std::vector<std::byte*> targets;
    bool is_left_encoded = false;
    std::exception_ptr failure;
  };

  [[nodiscard]] FieldValue value_of(std::size_t field, std::size_t record) const;
  void describe(std::size_t record, const Origin& origin);
  void decode();
  void close_gaps(const StagedBatch& staged);
  void lay_out(std::size_t records, StagedBatch& staged);
  void warn_if_past_budget(const StagedBatch& staged) const;
  void report_failures() const;

  Setup setup_;
  std::unique_ptr<StagedBatch> parsed_;
  std::size_t most_records_ = 0;
  std::uint64_t capacity_ = 0;
  std::uint64_t stored_bytes_ = 0;
  ElementType type_ = ElementType::uint8;
  bool has_noted_turn_ = false;
  FieldSpec image_room_;
  std::vector<bool> are_inputs_;  // By parsed field.
  std::vector<Image> spare_;      // Kept, so that their vectors' memory is.
  std::span<Image> images_;       // Of those, one for each parsed record.
};

}  // namespace forebay
