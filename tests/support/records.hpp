#pragma once

#include <map>

#include "runtime/engine.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {

// One field of one record, as a batch gave it.
struct Value {
  ElementType type;
  std::vector<std::int64_t> shape;
  std::string bytes;

  template <class Number>
  [[nodiscard]] std::vector<Number> as() const {
    std::vector<Number> numbers(bytes.size() / sizeof(Number));
    std::ranges::copy(bytes, reinterpret_cast<char*>(numbers.data()));
    return numbers;
  }
  bool operator==(const Value&) const = default;
};
using Record = std::map<std::string, Value>;

// A directory for files in any format, and a cache.
class FormatTest : public ::testing::Test {
 protected:
  FormatTest();

  // Makes its folders too.
  fs::path put(const fs::path& name, const std::string& content) const;
  // With fresh notes.
  std::unique_ptr<Engine> open(const fs::path& dataset);
  // One epoch, by id; what was skipped is left out.
  std::vector<Record> records_of(const fs::path& dataset);
  // Likewise, with `raw`.
  std::vector<std::string> payloads_of(const fs::path& dataset);
  // Likewise, a field of one whole number.
  std::vector<std::int64_t> labels_of(const fs::path& dataset, const std::string& field = "label");
  // Likewise, any field's bytes.
  std::vector<std::string> values_of(const fs::path& dataset, const std::string& field);
  // Likewise, "data:label".
  std::vector<std::string> summary_of(const fs::path& dataset);
  std::string error_of(const fs::path& dataset);

  // The records come out the same under every order and strategy, in several blocks.
  void expect_same_every_way(const fs::path& dataset);
  // Damages the file at random, again and again. Each time it is read, or refused with an Error.
  void expect_to_survive_damage(const fs::path& file, int rounds, const fs::path& dataset = "");

  TempDirectory directory_;
  fs::path data_ = directory_ / "data";
  Options options_;
  std::shared_ptr<QuietNotes> notes_;
  EpochStats stats_;  // Of the latest epoch.
  std::mt19937_64 random_{0};
};

}  // namespace forebay::test
