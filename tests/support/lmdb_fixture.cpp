#include "tests/support/lmdb_fixture.hpp"

#include <fmt/core.h>

#include <cstring>
#include <protozero/pbf_writer.hpp>

namespace forebay::test {
namespace {

void check(int code) {
  if (code != 0) throw std::runtime_error(std::string("liblmdb: ") + mdb_strerror(code));
}

MDB_env* open_environment(const fs::path& path, unsigned flags) {
  MDB_env* environment = nullptr;
  check(mdb_env_create(&environment));
  check(mdb_env_set_mapsize(environment, std::size_t{1} << 30U));
  check(mdb_env_set_maxdbs(environment, 8));
  check(mdb_env_open(environment, path.c_str(), flags, 0644));
  return environment;
}

MDB_val view(std::string& text) { return {text.size(), text.data()}; }

}  // namespace

LmdbWriter::LmdbWriter(const fs::path& path, unsigned flags) {
  if ((flags & MDB_NOSUBDIR) == 0) fs::create_directories(path);
  environment_ = open_environment(path, flags | MDB_NOSYNC);
  check(mdb_txn_begin(environment_, nullptr, 0, &transaction_));
  use(nullptr);
}

LmdbWriter::~LmdbWriter() {
  EXPECT_EQ(mdb_txn_commit(transaction_), 0);
  mdb_env_close(environment_);
}

void LmdbWriter::use(const char* database, unsigned flags) {
  check(mdb_dbi_open(transaction_, database, flags | MDB_CREATE, &database_));
}

void LmdbWriter::put(std::string key, std::string value) {
  MDB_val key_view = view(key);
  MDB_val value_view = view(value);
  check(mdb_put(transaction_, database_, &key_view, &value_view, 0));
}

void LmdbWriter::erase(std::string key) {
  MDB_val key_view = view(key);
  const int code = mdb_del(transaction_, database_, &key_view, nullptr);
  if (code != MDB_NOTFOUND) check(code);
}

void LmdbWriter::commit() {
  check(mdb_txn_commit(transaction_));
  check(mdb_txn_begin(environment_, nullptr, 0, &transaction_));
}

std::string key_for(std::uint64_t number) { return fmt::format("{:08}", number); }

void write_lmdb(const fs::path& path, const std::vector<std::string>& values) {
  LmdbWriter writer(path);
  for (std::size_t number = 0; number < values.size(); ++number) {
    writer.put(key_for(number), values[number]);
    if (number % 100 == 99) writer.commit();
  }
}

std::vector<std::string> read_with_liblmdb(const fs::path& path, const char* database) {
  MDB_env* const environment = open_environment(
      path, MDB_RDONLY | MDB_NOLOCK | (fs::is_directory(path) ? 0U : MDB_NOSUBDIR));
  MDB_txn* transaction = nullptr;
  MDB_dbi handle = 0;
  MDB_cursor* cursor = nullptr;
  check(mdb_txn_begin(environment, nullptr, MDB_RDONLY, &transaction));
  check(mdb_dbi_open(transaction, database, 0, &handle));
  check(mdb_cursor_open(transaction, handle, &cursor));
  std::vector<std::string> values;
  for (MDB_val key, value; mdb_cursor_get(cursor, &key, &value, MDB_NEXT) == 0;) {
    values.emplace_back(static_cast<const char*>(value.mv_data), value.mv_size);
  }
  mdb_cursor_close(cursor);
  mdb_txn_abort(transaction);
  mdb_env_close(environment);
  return values;
}

void write_empty_lmdb(const fs::path& directory, std::uint32_t page_bytes, bool version_1_0) {
  std::string file(std::size_t{2} * page_bytes, '\0');
  const auto store = [&](std::size_t offset, auto value) {
    std::memcpy(&file[offset], &value, sizeof value);
  };
  for (const std::uint64_t page : {0, 1}) {
    const std::size_t meta = page * page_bytes + (version_1_0 ? 24 : 16);
    store(page * page_bytes, page);
    store(meta - 6, std::uint16_t{8});  // A meta page.
    store(meta, 0xBEEFC0DE);
    store(meta + 4, version_1_0 ? 3 : 1);
    store(meta + 24, page_bytes);
    store(meta + 28, std::uint16_t{MDB_INTEGERKEY});
    store(meta + 64, ~std::uint64_t{0});  // Neither tree has a root.
    store(meta + 112, ~std::uint64_t{0});
    store(meta + 120, std::uint64_t{1});  // The last page.
  }
  write_file(directory / "data.mdb", file);
}

std::string make_datum(const std::array<int, 3>& shape, const std::string& data, int label) {
  std::string datum;
  protozero::pbf_writer message(datum);
  for (unsigned axis = 0; axis < 3; ++axis) message.add_int32(axis + 1, shape.at(axis));
  message.add_bytes(4, data);
  message.add_int32(5, label);
  return datum;
}

std::vector<std::string> random_datums(std::size_t count, std::size_t size, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::string> datums(count);
  for (std::string& datum : datums) {
    const auto label = static_cast<int>(random() % 10);
    datum = make_datum({1, 1, static_cast<int>(size)}, random_bytes(random, size), label);
  }
  return datums;
}

}  // namespace forebay::test
