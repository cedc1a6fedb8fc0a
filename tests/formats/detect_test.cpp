#include "tests/support/format_files.hpp"
#include "tests/support/lmdb_fixture.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class Detect : public FormatTest {
 protected:
  std::string format_of(const fs::path& dataset) {
    return std::string(open(dataset)->job().dataset().format().name());
  }
};

TEST_F(Detect, GoesByContentWhateverTheName) {
  const std::map<std::string, std::string> files{
      {"recordio", recordio_record("text")},
      {"recordio-protobuf", recordio_record(map_entry(1, "values", field(2, field(1, "1234"))))},
      {"tfrecord", tfrecord("text")},
      {"tar", tar_member("a.txt", "text") + kTarEnd},
      {"npy", npy("'|u1'", "(4,)", "text")},
      {"csv", "1,2\n0,3\n"}};
  for (const auto& [format, content] : files) {
    EXPECT_EQ(format_of(put(format + "/part.bin", content)), format);
    EXPECT_EQ(format_of(put(format + "/part.bin", gzipped(content)).parent_path()), format);
  }
}

TEST_F(Detect, LeavesOutWhatLiesBesideShards) {
  put("part-1", tfrecord("one"));
  put("part-2", "");
  put("part-3.gz", gzipped(tfrecord("two")));
  for (const char* name :
       {"_SUCCESS", ".part-1.crc", "README.md", "dataset_info.json", "part-1.idx"})
    put(name, std::string(100, 'x'));
  EXPECT_THAT(payloads_of(data_), ElementsAre("one", "two"));
}

TEST_F(Detect, NamesAShardOfAnotherFormat) {
  put("a", tfrecord(std::string(100, 'x')));
  put("b", recordio_record("some other text"));
  EXPECT_THAT(error_of(data_), HasSubstr("data/b: record 1 at offset 0"));
}

TEST_F(Detect, SaysWhatToDoWithWhatItDoesNotRead) {
  EXPECT_THAT(error_of(put("a.npz", std::string("PK\3\4\0\0", 6))), HasSubstr("unzip it"));
  EXPECT_THAT(error_of(put("a.parquet", "PAR1....")), HasSubstr("Parquet"));
  const fs::path noise = put("noise", random_bytes(random_, 5000));
  EXPECT_THAT(error_of(noise), HasSubstr("set `format` to files"));
  options_.format = "files";
  EXPECT_THAT(payloads_of(noise), ElementsAre(read_file(noise)));
  options_.format = "hdf5";
  EXPECT_THAT(error_of(noise), HasSubstr("recordio-protobuf"));
}

TEST_F(Detect, AsksWhichOfSeveralDatabasesIsMeant) {
  write_lmdb(data_ / "train", {"one"});
  write_lmdb(data_ / "val", {"two"});
  EXPECT_THAT(error_of(data_), HasSubstr("name one, such as " + (data_ / "train").string()));
}

}  // namespace
}  // namespace forebay::test
