#pragma once

#include "formats/classes/class_paths.hpp"
#include "formats/schema/schema.hpp"

namespace forebay::tar {

// What a decoder has to know of a dataset's samples. It is stored with the index.
struct SampleLayout {
  // Throws MalformedIndex.
  explicit SampleLayout(std::string_view stored);

  Schema schema;
  // The field that has each sample's image, of whatever extension, if they differ.
  std::optional<std::size_t> any_image;
  // If folders are classes: their depth, and their sorted names.
  std::size_t class_depth = 0;
  std::vector<std::string> classes;
};

// Builds a SampleLayout from all the samples of a scan.
class SampleLayoutBuilder {
 public:
  struct Part {
    std::string field;
    std::uint64_t size_bytes;
    bool is_integer;
  };

  // Whether WebDataset gives this field as a number.
  static bool may_be_integer(std::string_view field) {
    return is_one_of(field, {"cls", "cls2", "index", "inx", "id"});
  }

  // The error for a sample that exceeds the limit on fields.
  static BadRecord too_many_dots();

  // Throws BadRecord past the limits on fields.
  void add(std::string_view key, std::span<const Part> parts);
  void end_shard() { ++shards_; }
  [[nodiscard]] std::size_t fields() const { return builder_.fields().size(); }
  [[nodiscard]] std::size_t fields_with(const SampleLayoutBuilder& other) const {
    return builder_.fields_with(other.builder_);
  }
  [[nodiscard]] const ClassPaths& folders() const { return folders_; }

  // These two are as for a ShardScan.
  void transfer(Archive& archive);
  [[nodiscard]] bool absorb(const SampleLayoutBuilder& next);

  // Returns the serialized SampleLayout, and adds the classes and any doubts to `scan`.
  // `stated_classes` come from the option `classes`.
  [[nodiscard]] std::string finish(Scan& scan, const std::string& dataset,
                                   std::span<const std::string> stated_classes);

 private:
  void settle_integers(const Options& options);
  [[nodiscard]] std::string merge_images(Findings& findings);
  void check_grouping(Scan& scan, const std::string& dataset);
  [[nodiscard]] std::optional<std::size_t> find_class_depth(
      Scan& scan, const std::string& dataset, std::span<const std::string> stated_classes);

  Schema::Builder builder_;
  std::map<std::string, std::uint64_t> integers_;  // By field, how many values are integers.
  std::uint64_t members_ = 0;
  bool has_pairs_of_images_ = false;  // In one sample, masks aside.
  bool has_images_with_more_ = false;
  ClassPaths folders_of_images_;
  ClassPaths folders_;
  std::size_t shards_ = 0;
};

// Its records are the samples, and its schema is a serialized SampleLayout. `stated_classes` come
// from the option `classes`, and must outlive it.
std::unique_ptr<ShardScan> start_archive_scan(std::span<const std::string> stated_classes);

}  // namespace forebay::tar
