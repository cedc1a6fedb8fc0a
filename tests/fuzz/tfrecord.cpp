// TFRecord, of Examples and SequenceExamples. The parts are the records. The last is
// also read as DALI's index, which a scan would use only for a larger shard than any input.

#include "formats/tfrecord/dali_index.hpp"
#include "io/find_files.hpp"
#include "io/stores/open_store.hpp"
#include "tests/fuzz/datasets.hpp"

namespace forebay::fuzz {
namespace {

std::vector<Parts> tfrecord_seeds() {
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
          {reading(kSkip), example, "0 40\r\n40\t60\n"},
          {reading(kVerbatim | kSkip), test::tfrecord(example), test::tfrecord(sequence)}};
}

void read_dali_index(const std::string& text) {
  constexpr Extent kShard{kPageBytes, 100};
  put_files(folder() / "data", {{"a.idx", text + '\n'}});
  test::QuietNotes notes;
  const std::string name = folder() / "data/a.idx";
  const FileSet files = find_files(name, open_store(name, inline_io(), notes), notes).files;
  const tfrecord::DaliIndex index(files, 0, kShard);
  std::uint64_t end = kShard.offset;
  for (const Extent record : index.records())
    expect(std::exchange(end, record.end()) == record.offset, "records do not lie end to end");
  expect(index.records().empty() || end == kShard.end(), "records do not fill their shard");
}

void run_tfrecord(const Parts& parts) {
  read_dali_index(parts.back());
  read_dataset(parts, shards_of(parts, 1, ".tfrecord", test::tfrecord),
               has(parts, kShards) ? "" : "a.tfrecord");
}

}  // namespace

const Target kTfRecord{"tfrecord", tfrecord_seeds, run_tfrecord};

}  // namespace forebay::fuzz
