// TFRecord, of Examples and SequenceExamples. The parts are the records.

#include "tests/fuzz/datasets.hpp"

namespace forebay::fuzz {
namespace {

std::vector<Platform> tfrecord_seeds() {
  using test::field;
  using test::map_entry;
  const std::string strings = field(1, field(1, "ab") + field(1, "c"));
  const std::string floats = field(2, field(1, test::stored<float>({1, 2})));
  const std::string integer = field(3, field(1, "\3"));
  const std::string example = field(1, map_entry(1, "label", integer) + map_entry(1, "x", floats) +
                                           map_entry(1, "text", strings));
  const std::string sequence =
      example + field(2, map_entry(1, "x", field(1, floats) + field(1, floats)) +
                             map_entry(1, "words", field(1, strings) + field(1, "")));
  return {{reading(kBalanced), example, example},
          {reading(kSkip | kShards, "ignore=text"), example, sequence, "no message"},
          {reading(0, "label=x"), sequence},
          {reading(kVerbatim | kSkip), test::tfrecord(example), test::tfrecord(sequence)}};
}

void run_tfrecord(const Platform& parts) {
  read_dataset(parts, shards_of(parts, 1, ".tfrecord", test::tfrecord),
               has(parts, kShards) ? "" : "a.tfrecord");
}

}  // namespace

const Target kTfRecord{"tfrecord", tfrecord_seeds, run_tfrecord};

}  // namespace forebay::fuzz
