#include <leveldb/db.h>

#include "tests/support/lmdb_fixture.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class LevelDb : public FormatTest {
 protected:
  std::unique_ptr<::leveldb::DB> open_database() {
    ::leveldb::Options options;
    options.create_if_missing = true;
    options.write_buffer_size = 64 * kKiB;
    ::leveldb::DB* database = nullptr;
    EXPECT_TRUE(::leveldb::DB::Open(options, data_, &database).ok());
    return std::unique_ptr<::leveldb::DB>(database);
  }

  // Puts, replaces and deletes, so that tables overlap and the latest writes are only in the log.
  // Returns what libleveldb then reads.
  std::vector<std::string> churn(int writes) {
    const std::unique_ptr<::leveldb::DB> database = open_database();
    for (int i = 0; i < writes; ++i) {
      const std::string key = key_for(random_() % (writes / 2));
      const int size = i % 200 == 199 ? 70'000 : static_cast<int>(1 + random_() % 500);
      const std::string pixels = i % 2 == 0 ? random_bytes(random_, size) : std::string(size, 'x');
      random_() % 5 == 0 ? database->Delete({}, key)
                         : database->Put({}, key, make_datum({1, 1, size}, pixels, i % 10));
      if (i == writes / 2) database->CompactRange(nullptr, nullptr);
    }
    std::vector<std::string> values;
    const std::unique_ptr<::leveldb::Iterator> cursor(database->NewIterator({}));
    for (cursor->SeekToFirst(); cursor->Valid(); cursor->Next())
      values.push_back(cursor->value().ToString());
    return values;
  }

  [[nodiscard]] std::map<fs::path, fs::file_time_type> directory_state() const {
    std::map<fs::path, fs::file_time_type> state{{data_, fs::last_write_time(data_)}};
    for (const fs::path& file : files_under(data_)) state[file] = fs::last_write_time(file);
    return state;
  }
};

TEST_F(LevelDb, AgreesWithLibleveldbAndTouchesNothing) {
  for (int round = 0; round < 3; ++round) {
    const std::vector<std::string> values = churn(2000);
    ASSERT_GT(files_under(data_, ".ldb").size(), 0);
    const auto before = directory_state();
    EXPECT_TRUE(payloads_of(data_) == values);
    EXPECT_EQ(directory_state(), before);
  }
  EXPECT_TRUE(records_of(data_).at(0).contains("label"));
}

TEST_F(LevelDb, IsReadWhileAnotherProgramHoldsItsLock) {
  const std::unique_ptr<::leveldb::DB> database = open_database();
  database->Put({}, "b", "second");
  database->Put({}, "a", "first");
  EXPECT_THAT(payloads_of(data_), ElementsAre("first", "second"));
}

TEST_F(LevelDb, LeavesOutBookkeeping) {
  for (const char* key : {"0", "__len__", "a"}) open_database()->Put({}, key, key);
  // The second time, from its copy.
  for (int time = 0; time < 2; ++time) {
    EXPECT_THAT(payloads_of(data_), ElementsAre("0", "a"));
    EXPECT_THAT(notes_->all(), Contains(HasSubstr("'__len__'")));
  }
}

TEST_F(LevelDb, RefusesLabelsUnderKeysOfTheirOwn) {
  for (const char* key : {"image-001", "label-001"}) open_database()->Put({}, key, key);
  EXPECT_THAT(error_of(data_), HasSubstr("keeps labels apart from their images"));
  EXPECT_EQ(payloads_of(data_).size(), 2);
  EXPECT_THAT(error_of(data_), HasSubstr("keeps labels apart from their images"));
}

TEST_F(LevelDb, NamesADamagedOrMissingFile) {
  churn(500);
  const fs::path table = files_under(data_, ".ldb").at(0);
  flip_bit(table, 100);
  EXPECT_THAT(error_of(data_), AllOf(HasSubstr(table.string()), HasSubstr("offset 0")));
  fs::remove(table);
  EXPECT_THAT(error_of(data_), HasSubstr("lacks " + table.filename().string()));
}

TEST_F(LevelDb, ComesOutTheSameEveryWayAndSurvivesAnyDamage) {
  churn(198);
  churn(198);
  expect_same_every_way(data_);
  for (const fs::path& file : files_under(data_)) {
    if (fs::file_size(file) == 0 || file.stem() == "LOG") continue;
    const std::string sound = read_file(file);
    expect_to_survive_damage(file, 30, data_);
    write_file(file, sound);
  }
}

TEST_F(LevelDb, LosesNoTableToACutManifest) {
  const std::vector<std::string> values = churn(1000);
  const auto files = files_under(data_);
  const fs::path manifest = *std::ranges::find_if(
      files, [](const fs::path& file) { return file.filename().string().starts_with("MANIFEST"); });
  for (std::uint64_t size = fs::file_size(manifest); size > 40;) {
    fs::resize_file(manifest, size -= 31);
    try {
      EXPECT_TRUE(payloads_of(data_) == values) << size;
    } catch (const DataError& error) {
      EXPECT_THAT(error.what(), HasSubstr(data_.string()));
    }
  }
}

}  // namespace
}  // namespace forebay::test
