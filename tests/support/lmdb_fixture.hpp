#pragma once

#include <lmdb.h>

#include <array>

#include "tests/support/files.hpp"

// LMDBs written and read by liblmdb itself.
namespace forebay::test {

class LmdbWriter {
 public:
  // A directory, unless `flags` has MDB_NOSUBDIR.
  explicit LmdbWriter(const fs::path& path, unsigned flags = 0);
  LmdbWriter(const LmdbWriter&) = delete;
  LmdbWriter& operator=(const LmdbWriter&) = delete;
  // Commits.
  ~LmdbWriter();

  // Later calls go to this sub-database; null for the main one.
  void use(const char* database, unsigned flags = 0);
  void put(std::string key, std::string value);
  void erase(std::string key);
  void commit();

 private:
  MDB_env* environment_ = nullptr;
  MDB_txn* transaction_ = nullptr;
  MDB_dbi database_ = 0;
};

// "00000042".
std::string key_for(std::uint64_t number);

// In key order, with a commit after every hundred.
void write_lmdb(const fs::path& path, const std::vector<std::string>& values);

// The values in key order.
std::vector<std::string> read_with_liblmdb(const fs::path& path, const char* database = nullptr);

// liblmdb takes its page size from the machine for a new file, and from the file for an old one. So
// this writes the two meta pages of an empty LMDB 0.9, or 1.0, for liblmdb to fill.
void write_empty_lmdb(const fs::path& directory, std::uint32_t page_bytes, bool version_1_0);

std::string make_datum(const std::array<int, 3>& shape, const std::string& data, int label);

// Raw Datums of 1 x 1 x `size` random bytes, with labels from 0 to 9 at random.
std::vector<std::string> random_datums(std::size_t count, std::size_t size, std::uint64_t seed = 0);

}  // namespace forebay::test
