// An LMDB of Caffe's Datums. The second part is data.mdb.

#include "tests/fuzz/datasets.hpp"
#include "tests/support/lmdb_fixture.hpp"
#include "tests/support/process.hpp"

namespace forebay::fuzz {
namespace {

// Small pages give a tree with branches and overflow pages in a few KiB.
constexpr std::uint32_t kLmdbPageBytes = 512;

std::string lmdb_with(int records, const std::vector<const char*>& databases) {
  const test::TempDirectory directory(folder());
  test::write_empty_lmdb(directory.path(), kLmdbPageBytes, false);
  for (const char* const database : databases) {
    test::LmdbWriter writer(directory.path());
    writer.use(database);
    for (int number = 0; number < records; ++number) {
      const int size = number == 2 ? 600 : 8;
      const std::string floats = test::field(6, test::stored<float>({1, 2}));
      writer.put(test::key_for(number * 7 % records),
                 number == 1 ? test::make_datum({1, 1, 2}, "", 1) + floats
                             : test::make_datum({1, 2, size / 2}, std::string(size, 'x'), number));
    }
  }
  return test::read_file(directory / "data.mdb");
}

std::vector<Parts> lmdb_seeds() {
  std::vector<Parts> seeds{{reading(), lmdb_with(1, {nullptr})},
                           {reading(kBalanced), lmdb_with(30, {nullptr})},
                           {reading(kSkip), lmdb_with(3, {"only"})},
                           {reading(0, "database=b"), lmdb_with(3, {"a", "b"})}};
  if (const char* const python = std::getenv("FOREBAY_TEST_PYTHON")) {
    const test::TempDirectory directory(folder());
    test::write_empty_lmdb(directory.path(), kLmdbPageBytes, true);
    test::Process writer({python, "-c",
                          "import lmdb, sys\n"
                          "with lmdb.open(sys.argv[1]) as env, env.begin(write=True) as txn:\n"
                          "  for n in range(30): txn.put(b'%03d' % n, bytes(600 if n == 2 else n))",
                          directory.path()});
    expect(writer.wait().status == 0, "LMDB 1.0 fails");
    seeds.push_back({reading(), test::read_file(directory / "data.mdb")});
  }
  return seeds;
}

void run_lmdb(const Parts& parts) { read_dataset(parts, {{"data.mdb", part(parts, 1)}}); }

}  // namespace

const Target kLmdb{"lmdb", lmdb_seeds, run_lmdb};

}  // namespace forebay::fuzz
