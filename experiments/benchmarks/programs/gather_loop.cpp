// The baseline for reading from cache: a bare loop on two threads that copies an LMDB's values, in
// shuffled order, into a batch buffer. It is given every advantage: the values are packed in huge
// pages, the shuffles are not timed, each thread reuses one buffer, and nothing is handed over.
//
//   gather_loop LMDB BATCH_SIZE EPOCHS     prints records a second

#include <lmdb.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "base/posix.hpp"
#include "base/units.hpp"

namespace {

using Value = std::span<const std::byte>;

void check(int code) {
  if (code != 0) throw std::runtime_error(mdb_strerror(code));
}

// They stay valid until the process ends.
std::vector<Value> read_values(const char* path) {
  MDB_env* environment = nullptr;
  MDB_txn* transaction = nullptr;
  MDB_dbi database = 0;
  MDB_cursor* cursor = nullptr;
  check(mdb_env_create(&environment));
  check(mdb_env_open(environment, path, MDB_RDONLY | MDB_NOLOCK, 0));
  check(mdb_txn_begin(environment, nullptr, MDB_RDONLY, &transaction));
  check(mdb_dbi_open(transaction, nullptr, 0, &database));
  check(mdb_cursor_open(transaction, database, &cursor));
  std::vector<Value> values;
  for (MDB_val key, value; mdb_cursor_get(cursor, &key, &value, MDB_NEXT) == 0;) {
    values.emplace_back(static_cast<const std::byte*>(value.mv_data), value.mv_size);
  }
  return values;
}

void gather(std::span<const Value> values, std::size_t batch_size, std::byte* buffer) {
  std::byte* next = buffer;
  std::size_t count = 0;
  for (const Value value : values) {
    std::memcpy(next, value.data(), value.size());
    next += value.size();
    if (++count == batch_size) {
      count = 0;
      next = buffer;
    }
  }
}

double measure(const char* path, std::size_t batch_size, int epochs) {
  std::vector<Value> values = read_values(path);
  std::size_t total = 0;
  std::size_t largest = 0;
  for (const Value value : values) {
    total += value.size();
    largest = std::max(largest, value.size());
  }
  const auto packed = forebay::Mapping::anonymous(total);
  std::byte* next = packed.data();
  for (Value& value : values) {
    std::memcpy(next, value.data(), value.size());
    value = {next, value.size()};
    next += value.size();
  }

  const auto buffers = forebay::Mapping::anonymous(2 * batch_size * largest);
  std::mt19937_64 random(0);
  double seconds = 0;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    std::shuffle(values.begin(), values.end(), random);
    const auto start = forebay::Clock::now();
    {
      const std::jthread other(gather, std::span(values).first(values.size() / 2), batch_size,
                               buffers.data());
      gather(std::span(values).subspan(values.size() / 2), batch_size,
             buffers.data() + batch_size * largest);
    }
    if (epoch > 0) seconds += forebay::seconds_since(start);
  }
  return static_cast<double>(values.size()) * (epochs - 1) / seconds;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: gather_loop LMDB BATCH_SIZE EPOCHS");
  std::printf("%.0f\n", measure(argv[1], std::stoul(argv[2]), std::stoi(argv[3])));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gather_loop: %s\n", error.what());
  return 1;
}
