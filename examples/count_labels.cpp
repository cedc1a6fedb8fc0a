// Counts the records of each label in an LMDB of Caffe Datums, in one shuffled epoch.
//
//   FOREBAY_CACHE=/mnt/pmem0 count_labels train_lmdb

#include <cstdint>
#include <forebay/loader.hpp>
#include <iostream>
#include <map>

int main(int argc, char** argv) try {
  if (argc != 2) throw forebay::Error("usage: count_labels DATASET");
  forebay::Loader loader(argv[1], forebay::Options::from_environment());

  std::map<std::int64_t, std::uint64_t> counts;
  for (const forebay::Batch& batch : loader.epoch(0)) {
    const auto* labels = static_cast<const std::int64_t*>(batch["label"].data());
    for (std::size_t i = 0; i < batch.size(); ++i) ++counts[labels[i]];
  }
  for (const auto& [label, count] : counts) {
    std::cout << "label " << label << ": " << count << " records\n";
  }
  return 0;
} catch (const forebay::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
