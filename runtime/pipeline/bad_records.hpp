#pragma once

#include <atomic>

#include "formats/format.hpp"

namespace forebay {

// Does as `on-error` says with the records that a decoder refuses. Thread-safe.
class BadRecords {
 public:
  BadRecords(const Format& format, OnError on_error, Notes& notes)
      : format_(format), on_error_(on_error), notes_(notes) {}

  // Throws DataError; or returns, for the record to be left out, with a warning for the first.
  void meet(std::uint64_t id, std::uint64_t offset, const BadRecord& bad) {
    if (on_error_ == OnError::fail) fail_on_bad_record(format_, id, offset, bad.what());
    if (has_warned_.exchange(true)) return;
    notes_.warn("skipping records that cannot be decoded, such as " +
                describe_bad_record(format_, id, offset, bad.what()));
  }

 private:
  const Format& format_;
  OnError on_error_;
  Notes& notes_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace forebay
