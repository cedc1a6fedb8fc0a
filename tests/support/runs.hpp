#pragma once

#include "runtime/engine.hpp"
#include "tests/support/lmdb_fixture.hpp"

namespace forebay::test {

using Ids = std::vector<std::uint64_t>;
using Batches = std::vector<Ids>;

Ids flatten(const Batches& batches);

// An LMDB and a cache directory, and engines over them whose every byte is checked.
class EngineTest : public ::testing::Test {
 protected:
  EngineTest();

  // Writes the dataset; and what liblmdb reads back becomes the truth.
  void write(const std::vector<std::string>& values);
  void learn_truth() { truth_ = read_with_liblmdb(dataset_); }

  // With fresh notes, and no use of the page cache, so that counts do not depend on it.
  Platform platform();
  std::unique_ptr<Engine> open() { return open(platform()); }
  std::unique_ptr<Engine> open(const Platform& platform) const;

  // Runs an epoch of raw records, comparing each with the truth. Padding is left out of the result.
  Batches run_epoch(Engine& engine, std::uint64_t number) const;
  // Likewise on each of so many ranks, which share `global_batch` records; a batch has all of
  // theirs.
  Batches run_ranks(std::uint32_t ranks, std::uint32_t global_batch, std::uint64_t epoch);
  void expect_true_bytes(const Batch& batch) const;
  void expect_each_record(const Batches& batches, std::size_t times) const;

  TempDirectory directory_;
  fs::path dataset_ = directory_ / "source" / "db";
  fs::path data_file_ = dataset_ / "data.mdb";
  Options options_;
  std::shared_ptr<QuietNotes> notes_;
  std::vector<std::string> truth_;
};

}  // namespace forebay::test
