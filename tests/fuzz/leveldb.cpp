// A LevelDB. The parts are its manifest, its log, its table's footer, and that table's blocks
// without their CRCs.

#include <leveldb/db.h>

#include "formats/crc32c.hpp"
#include "tests/fuzz/datasets.hpp"
#include "tests/support/lmdb_fixture.hpp"

namespace forebay::fuzz {
namespace {

constexpr std::size_t kTableFooterBytes = 48;

std::string crc_of(std::string_view bytes) {
  return test::stored<std::uint32_t>({masked(crc32c(as_bytes(bytes)))});
}

// Each fragment is a CRC, a length of two bytes, a kind, and data.
std::string sealed_log(std::string log) {
  for (std::size_t at = 0; at + 7 <= log.size();) {
    const std::size_t size = load<std::uint16_t>(&log[at + 4]);
    log.replace(at, 4, crc_of(std::string_view(log).substr(at + 6, 1 + size)));
    at += 7 + size;
  }
  return log;
}

Parts leveldb_seed(::leveldb::CompressionType compression, unsigned flags) {
  const test::TempDirectory directory(folder());
  ::leveldb::Options options;
  options.create_if_missing = true;
  options.block_size = 1024;
  options.compression = compression;
  // The second opening turns the first one's log into a table.
  for (const int writes : {24, 4}) {
    ::leveldb::DB* opened = nullptr;
    expect(::leveldb::DB::Open(options, directory.path(), &opened).ok(), "libleveldb fails");
    const std::unique_ptr<::leveldb::DB> database(opened);
    for (int number = 0; number < writes; ++number) {
      database->Put({}, test::key_for(number),
                    test::make_datum({1, 4, 8}, std::string(32, 'x'), number));
    }
    database->Delete({}, test::key_for(writes / 2));
  }
  const std::string table = test::read_file(directory / "000005.ldb");
  Parts parts{reading(flags), test::read_file(directory / "MANIFEST-000004"),
              test::read_file(directory / "000006.log"),
              table.substr(table.size() - kTableFooterBytes)};
  for (std::size_t start = 0, end = 1; end + 4 <= table.size(); ++end) {
    if (end <= start || table.substr(end, 4) != crc_of(table.substr(start, end - start))) continue;
    parts.push_back(table.substr(start, end - start));
    start = end + 4;
  }
  return parts;
}

std::vector<Parts> leveldb_seeds() {
  return {leveldb_seed(::leveldb::kNoCompression, 0),
          leveldb_seed(::leveldb::kSnappyCompression, kSkip)};
}

void run_leveldb(const Parts& parts) {
  const auto log = [&](std::size_t number) {
    return has(parts, kVerbatim) ? part(parts, number) : sealed_log(part(parts, number));
  };
  std::string table;
  for (std::size_t block = 4; block < parts.size(); ++block)
    table += parts[block] + crc_of(parts[block]);
  read_dataset(parts, {{"CURRENT", "MANIFEST-000004\n"},
                       {"MANIFEST-000004", log(1)},
                       {"000006.log", log(2)},
                       {"000005.ldb", table + part(parts, 3)}});
}

}  // namespace

const Target kLevelDb{"leveldb", leveldb_seeds, run_leveldb};

}  // namespace forebay::fuzz
