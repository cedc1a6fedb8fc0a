#include <sys/stat.h>

#include <cstring>

#include "formats/registry/detect.hpp"
#include "runtime/dataset/cached_copies.hpp"
#include "runtime/dataset/dataset.hpp"
#include "tests/support/lmdb_fixture.hpp"
#include "tests/support/process.hpp"

namespace forebay::test {
namespace {

class LmdbTest : public ::testing::Test {
 protected:
  Dataset open(const fs::path& path, const std::string& database = "") {
    CachedCopies copies(nullptr, notes_);
    return {open_format(path,
                        {{.database = database}, choose_io(Io::automatic, notes_), notes_, copies}),
            nullptr,
            {.raw = true},
            notes_,
            {}};
  }

  // The values at the places that our index gives.
  std::vector<std::string> read(const fs::path& path, const std::string& database = "") {
    const Dataset dataset = open(path, database);
    const std::string file = read_file(dataset.source().name());
    std::vector<std::string> values;
    for (std::uint64_t id = 0; id < dataset.index().records(); ++id) {
      const Extent extent = dataset.index().extent(RecordId{id});
      EXPECT_LE(extent.end(), file.size());
      values.push_back(file.substr(extent.offset, extent.size));
    }
    return values;
  }

  std::string error(const fs::path& path, const std::string& database = "") {
    return message_of<DataError>([&] { open(path, database); });
  }

  // Inserts, replacements and deletions in no order, with values from none to many pages.
  static void edit_at_random(LmdbWriter& writer, std::uint64_t seed, unsigned size_bits = 17) {
    std::mt19937_64 random(seed);
    for (int edit = 0; edit < 1500; ++edit) {
      const std::uint64_t number = random() % 2000;
      const std::string key = std::to_string(number) + std::string(number % 200, 'k');
      if (random() % 5 == 0) {
        writer.erase(key);
      } else {
        writer.put(key, random_bytes(random, random() % (1U << random() % size_bits)));
      }
      if (random() % 100 == 0) writer.commit();
    }
  }

  TempDirectory directory_;
  fs::path path_ = directory_ / "db";
  fs::path file_ = path_ / "data.mdb";
  QuietNotes notes_;
};

TEST_F(LmdbTest, AgreesWithLiblmdbAtEveryPageSize) {
  for (const std::uint32_t page_bytes : {4096, 8192, 16384, 32768}) {
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      fs::remove_all(path_);
      write_empty_lmdb(path_, page_bytes, false);
      {
        LmdbWriter writer(path_);
        edit_at_random(writer, seed + page_bytes);
      }
      EXPECT_TRUE(read(path_) == read_with_liblmdb(path_)) << page_bytes << " " << seed;
    }
  }
}

TEST_F(LmdbTest, AgreesWithLmdb10AtEveryPageSize) {
  const char* const python = std::getenv("FOREBAY_TEST_PYTHON");
  SKIP_UNLESS(python != nullptr, "LMDB 1.0, which scripts/test takes from PyPI");
  for (const std::uint32_t page_bytes : {0, 1024, 16384, 65536}) {
    for (const std::string database : {"", "train"}) {
      fs::remove_all(path_);
      if (page_bytes > 0) write_empty_lmdb(path_, page_bytes, true);
      std::vector<std::string> command{
          python, std::string(FOREBAY_TESTS_DIRECTORY) + "/formats/write_lmdb_1_0.py", path_,
          directory_ / "dump", std::to_string(page_bytes)};
      if (!database.empty()) command.push_back(database);
      const Exit exit = Process(command).wait();
      ASSERT_EQ(exit.status, 0) << exit.err;
      ASSERT_EQ(read_file(file_).substr(24, 5), "\xDE\xC0\xEF\xBE\x03");

      std::string dump;
      for (const std::string& value : read(path_, database)) {
        const auto size = static_cast<std::uint32_t>(value.size());
        dump += as_string(std::as_bytes(std::span(&size, 1))) + value;
      }
      EXPECT_TRUE(dump == read_file(directory_ / "dump")) << page_bytes << " " << database;
    }
  }
}

TEST_F(LmdbTest, ReadsASingleFileOrADirectorysDataFile) {
  LmdbWriter(directory_ / "single", MDB_NOSUBDIR).put("key", "alone");
  EXPECT_THAT(read(directory_ / "single"), ElementsAre("alone"));
  write_lmdb(path_, {"a", "", "c"});
  EXPECT_THAT(read(file_), ElementsAre("a", "", "c"));
}

TEST_F(LmdbTest, SeesTheLastCommitWhileAWriterHoldsTheLock) {
  LmdbWriter writer(path_);
  writer.put("1", "committed");
  writer.commit();
  writer.put("2", "pending");
  EXPECT_THAT(read(path_), ElementsAre("committed"));
}

TEST_F(LmdbTest, IdsFollowTheDatabasesOwnKeyOrder) {
  for (const unsigned flags : {MDB_INTEGERKEY, MDB_REVERSEKEY}) {
    fs::remove_all(path_);
    {
      LmdbWriter writer(path_);
      writer.use("numbers", flags);
      for (std::uint64_t i = 0; i < 2000; ++i) {
        const std::uint64_t key = i * 7919 % 2000;
        writer.put(as_string(std::as_bytes(std::span(&key, 1))), std::to_string(key));
      }
    }
    EXPECT_EQ(read(path_), read_with_liblmdb(path_, "numbers"));
  }
}

TEST_F(LmdbTest, ChoosesAmongSubDatabases) {
  {
    LmdbWriter writer(path_);
    writer.use("train");
    edit_at_random(writer, 1);
  }
  EXPECT_TRUE(read(path_) == read_with_liblmdb(path_, "train"));
  EXPECT_THAT(notes_.all(), Contains(HasSubstr("only sub-database, 'train'")));

  {
    LmdbWriter writer(path_);
    writer.use("test");
    writer.put("0", "held out");
  }
  EXPECT_THAT(read(path_, "test"), ElementsAre("held out"));
  EXPECT_THAT(error(path_), HasSubstr("set `database` to one of 'test', 'train'"));
  EXPECT_THAT(error(path_, "val"), AllOf(HasSubstr("no sub-database 'val'"), HasSubstr("'train'")));

  LmdbWriter(path_).put("plain", "in the main database");
  EXPECT_THAT(read(path_), ElementsAre("in the main database"));
}

TEST_F(LmdbTest, IndexingLeavesLargeValuesUnread) {
  write_lmdb(path_, random_datums(2000, 20'000));
  // The tree, and the survey's 64 records.
  EXPECT_LT(open(path_).scanned_bytes(), fs::file_size(file_) / 20);
}

TEST_F(LmdbTest, IndexingSmallValuesTakesOnePassAndNoFreedPage) {
  write_lmdb(path_, random_datums(20'000, 700));
  {
    LmdbWriter writer(path_);
    edit_at_random(writer, 1, 13);
    for (std::uint64_t number = 0; number < 20'000; number += 97) writer.erase(key_for(number));
    writer.use("named");
  }
  const std::uint64_t scanned = open(path_).scanned_bytes();
  EXPECT_GE(scanned, fs::file_size(file_));
  EXPECT_LT(scanned, fs::file_size(file_) * 11 / 10);
  std::vector<std::string> values = read_with_liblmdb(path_);
  values.pop_back();  // The sub-database's entry.
  EXPECT_TRUE(read(path_) == values);
}

TEST_F(LmdbTest, NamesWhatIsWrongWithAPath) {
  EXPECT_THAT(error(path_), HasSubstr(path_.string() + ": cannot open it: No such file"));
  fs::create_directory(path_);
  EXPECT_THAT(error(path_), HasSubstr("holds no data"));
  write_file(file_, "");
  EXPECT_THAT(error(path_), HasSubstr(file_.string() + ": the file is empty"));
  for (const std::size_t size : {1, 30, 100'000}) {
    write_file(file_, std::string(size, '\1'));
    EXPECT_THAT(error(path_), HasSubstr("no LMDB header"));
  }
  fs::remove(file_);
  ASSERT_EQ(::mkfifo(file_.c_str(), 0600), 0);
  EXPECT_THAT(error(path_), HasSubstr("not a regular file"));
  fs::remove(file_);
  write_lmdb(path_, {});
  EXPECT_THAT(error(path_), HasSubstr("has no records"));
}

TEST_F(LmdbTest, NamesTheKindsOfLmdbThatItCannotRead) {
  write_empty_lmdb(path_, 4096, false);
  overwrite(file_, 16, "\xBE\xEF\xC0\xDE");
  EXPECT_THAT(error(path_), HasSubstr("big-endian"));
  write_empty_lmdb(path_, 4096, true);
  overwrite(file_, 28, "\x02");
  EXPECT_THAT(error(path_), HasSubstr("data version 2"));
  write_empty_lmdb(path_, 4096, true);
  overwrite(file_, 53, " ");
  EXPECT_THAT(error(path_), HasSubstr("encrypted"));

  fs::remove_all(path_);
  {
    LmdbWriter writer(path_);
    writer.use("pairs", MDB_DUPSORT);
    writer.put("key", "one");
    writer.put("key", "two");
  }
  EXPECT_THAT(error(path_), HasSubstr("MDB_DUPSORT"));
}

TEST_F(LmdbTest, ACutFileIsRefusedUnlessOnlyFreePagesAreLost) {
  write_lmdb(path_, random_datums(150, 5000));
  const std::vector<std::string> whole = read_with_liblmdb(path_);
  int refusals = 0;
  for (std::uint64_t size = fs::file_size(file_); size > 50; size -= divide_up(size, 40)) {
    fs::resize_file(file_, size);
    try {
      ASSERT_TRUE(read(path_) == whole) << size;
    } catch (const DataError& refusal) {
      EXPECT_THAT(refusal.what(),
                  HasSubstr("cut short: it ends at offset " + std::to_string(size)));
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 100);
}

// LMDB has no checksums, so not all damage can be noticed; but none may lead outside the file.
TEST_F(LmdbTest, DamageGivesAnErrorOrRecordsWithinTheFile) {
  {
    LmdbWriter writer(path_);
    edit_at_random(writer, 2, 4);
    writer.put("large", std::string(9000, 'x'));
  }
  const std::string sound = read_file(file_);
  std::mt19937_64 random(3);
  int refusals = 0;
  for (int round = 0; round < 300; ++round) {
    std::string damaged = sound;
    for (int i = 0; i < 6; ++i) {
      const std::uint64_t page = random() % (i == 0 && round % 2 == 0 ? 2 : sound.size() / 4096);
      damaged[page * 4096 + random() % (i % 2 == 0 ? 160 : 4096)] = static_cast<char>(random());
    }
    write_file(file_, damaged);
    try {
      read(path_);
    } catch (const DataError& refusal) {
      EXPECT_THAT(refusal.what(), HasSubstr(file_.string()));
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 50);
}

}  // namespace
}  // namespace forebay::test
