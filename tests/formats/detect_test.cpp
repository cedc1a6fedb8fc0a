#include "tests/support/format_files.hpp"
#include "tests/support/lmdb_fixture.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class Detect : public FormatTest {
 protected:
  std::string format_of(const fs::path& dataset) {
    return std::string(open(dataset)->job().dataset.format().name());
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
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("part-2 is empty")));
}

TEST_F(Detect, NamesAShardOfAnotherFormat) {
  put("a", tfrecord(std::string(100, 'x')));
  put("b", recordio_record("some other text"));
  EXPECT_THAT(error_of(data_), HasSubstr("data/b: record 1 at offset 0"));
}

TEST_F(Detect, TakesNoFoldersOfDamagedTablesForClasses) {
  for (const std::string end : {".parquet", ".arrow"}) {
    const fs::path table = put("default/train/0000" + end, "version https://git-lfs");
    options_.format = "";
    EXPECT_THAT(error_of(data_), HasSubstr("0000" + end + ": not a dataset that Forebay reads"));
    options_.format = "files";
    EXPECT_THAT(payloads_of(data_), ElementsAre(read_file(table)));
    fs::remove(table);
  }
}

TEST_F(Detect, SaysWhatToDoWithWhatItDoesNotRead) {
  EXPECT_THAT(error_of(put("a.npz", std::string("PK\3\4\0\0", 6))), HasSubstr("unzip it"));
  EXPECT_THAT(error_of(put("a.parquet", "PAR1....")), HasSubstr("Parquet"));
  EXPECT_THAT(error_of(put("a.csv", "<!DOCTYPE html>\n<p>Not found")), HasSubstr("web page"));
  EXPECT_THAT(error_of(put("a.json", "[{\"a\": 1}, {\"a\": 2}]\n")), HasSubstr("jq -c"));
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

TEST_F(Detect, TellsAnLmdbsSamplesFromItsOtherEntries) {
  const auto write = [&](const char* name, std::initializer_list<const char*> keys) {
    LmdbWriter writer(data_ / name);
    for (const char* key : keys) writer.put(key, key);
    return data_ / name;
  };
  EXPECT_THAT(payloads_of(write("pickles", {"0", "__keys__", "__len__", "a", "num-samples", "z"})),
              ElementsAre("0", "a", "z"));
  EXPECT_THAT(notes_->all(), Contains(HasSubstr("3 entries are left out")));
  const fs::path ocr = write("ocr", {"image-001", "label-001", "num-samples"});
  EXPECT_THAT(error_of(ocr), HasSubstr("keeps labels apart from their images"));
  EXPECT_EQ(payloads_of(ocr).size(), 3);
}

TEST_F(Detect, KeepsShardsThatAreOnlyNamedLikeWhatLiesBesideThem) {
  for (const char* name : {"_extra.tfrecord", "a.json", "license_plates-0", "readme_data.rec"})
    put(name, tfrecord(name));
  EXPECT_THAT(payloads_of(data_),
              ElementsAre("_extra.tfrecord", "license_plates-0", "readme_data.rec"));
  EXPECT_THAT(payloads_of(data_ / "{a.json,_extra.tfrecord}"),
              ElementsAre("a.json", "_extra.tfrecord"));
}

TEST_F(Detect, ReadsNeitherCopiesOfAShardNorItsPreviews) {
  const std::string archive = tar_member("a.txt", "text") + kTarEnd;
  for (const char* name : {"a.tar", "a.tar.bak"}) put(name, archive);
  put("a.tar.gz", gzipped(archive));
  for (const char* name : {"1", "2", "3", "4"})
    put(std::string("previews/") + name + ".jpg", "image");
  EXPECT_THAT(payloads_of(data_), ElementsAre("text"));
  EXPECT_THAT(notes_->all(), Contains(HasSubstr("a.tar.bak and 1 more files are left out")));
  EXPECT_THAT(notes_->warnings(), ElementsAre(HasSubstr("1.jpg and 3 more files are left out")));
}

TEST_F(Detect, RefusesTrainingAndTestDataTogether) {
  for (const char* name : {"shards/x_train.bin", "shards/x_test.bin", "shards/latest.bin"})
    put(name, tfrecord("text"));
  for (const char* name : {"images/train/cat/1.jpg", "images/val/cat/1.jpg"}) put(name, "image");
  for (const char* mixed : {"shards", "images"})
    EXPECT_THAT(error_of(data_ / mixed), HasSubstr("named like different splits"));
  for (const char* meant : {"shards/x_{train,test}.bin", "shards/*a*", "images/train"}) {
    open(data_ / meant);
    EXPECT_THAT(notes_->warnings(), IsEmpty());
  }
}

TEST_F(Detect, RefusesShardsOnTwoLevels) {
  for (const char* name : {"0.tfrecord", "held/0.tfrecord", "held/1.tfrecord"})
    put(name, tfrecord(name));
  EXPECT_THAT(error_of(data_), HasSubstr("both in itself and in its folders"));
  EXPECT_THAT(payloads_of(data_ / "*.tfrecord"), ElementsAre("0.tfrecord"));
}

TEST_F(Detect, ReadsTheTarsThatImg2datasetWrites) {
  put("00000.tar", tar_member("0.txt", "text") + kTarEnd);
  put("00000.parquet", "PAR1" + std::string(9000, 'x'));
  put("00000_stats.json", "{}");
  EXPECT_THAT(payloads_of(data_), ElementsAre("text"));
  EXPECT_THAT(notes_->warnings(), IsEmpty());
}

TEST_F(Detect, NeverAdvisesRestoringAHealthyFile) {
  const fs::path table = put("a.csv", "label,x\n1,2\n");
  const fs::path array = put("a.npy", npy("'|u1'", "(600,)", std::string(600, 1)));
  for (const char* format : {"lmdb", "recordio", "tfrecord", "tar"}) {
    options_.format = format;
    for (const fs::path& file : {table, array})
      EXPECT_THAT(error_of(file), AllOf(HasSubstr("`format`"), Not(HasSubstr("restore"))));
  }
}

TEST_F(Detect, KeepsTheIndexesOfTwoPatternsInOneFolder) {
  for (const char* name : {"a1", "a2", "b1", "b2"}) put(name, gzipped(tfrecord(name)));
  for (const char* pattern : {"a*", "b*"}) open(data_ / pattern);
  EXPECT_EQ(files_under(options_.cache, ".unpacked").size(), 2);
  EXPECT_EQ(open(data_ / "a*")->job().dataset.scanned_bytes(), 0);
}

TEST_F(Detect, LeavesOutTheFieldsThatAreIgnored) {
  const fs::path archive = put("a.tar", tar_member("a.cls", "7") + tar_member("a.json", "{}") +
                                            tar_member("a.txt", "text") + kTarEnd);
  const fs::path array = put("a.npy", npy("[('json', '|u1'), ('txt', '|S4')]", "(1,)", "1text"));
  options_.ignore = "json";
  for (const fs::path& file : {archive, array}) {
    const Record record = records_of(file).at(0);
    EXPECT_FALSE(record.contains("json"));
    EXPECT_EQ(record.at("txt").bytes, "text");
  }
  options_.ignore = "json, jpg";
  EXPECT_THAT(error_of(archive), HasSubstr("has no field 'jpg'"));
}

}  // namespace
}  // namespace forebay::test
