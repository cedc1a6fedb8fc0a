#pragma once

#include <lmdb.h>

#include "runtime/serve/served_dataset.hpp"

namespace forebay::preload {

// A cursor that goes through the job's order instead of the keys. Each sweep from the first record
// to the last is an epoch. For one thread at a time.
class Sweep {
 public:
  // `dataset` has its keys. Its file is mapped at `base`. It may be one that was inherited.
  Sweep(std::shared_ptr<const ServedDataset> dataset, std::byte* base, std::uint64_t epoch);

  static bool can_do(MDB_cursor_op operation);
  // False if there is no such record.
  bool move(MDB_cursor_op operation);

  [[nodiscard]] MDB_val key() const { return view_of(dataset_->keys()); }
  [[nodiscard]] MDB_val value() const { return view_of(dataset_->job().dataset.index()); }
  [[nodiscard]] BlockId block() const { return draw_.block; }
  // The first epoch that it has not finished.
  [[nodiscard]] std::uint64_t next_epoch() const { return epoch_ + (has_finished_ ? 1 : 0); }

  // The record's block, from this process's server of the same dataset.
  [[nodiscard]] BlockServer::Hold hold(const std::shared_ptr<ServedDataset>& served);

 private:
  [[nodiscard]] MDB_val view_of(const Index& index) const;

  std::shared_ptr<const ServedDataset> dataset_;
  std::byte* base_;
  EpochShape shape_;
  std::uint64_t epoch_;
  std::unique_ptr<EpochOrder> order_;
  std::uint64_t place_ = 0;  // In the epoch.
  Draw draw_{};
  bool has_finished_ = false;

  std::shared_ptr<ServedDataset> ahead_owner_;
  std::shared_ptr<ReadAhead> ahead_;
  std::uint64_t ahead_draw_ = 0;
};

}  // namespace forebay::preload
