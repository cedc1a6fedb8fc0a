#pragma once

#include <forebay/forebay.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "forebay_settings.hpp"

namespace forebay_caffe {

// A dataset's records, epoch after epoch without end, dealt to ranks in turn. The ranks of
// one process share a feed, so that the disk is read once for all. Thread-safe. Failures throw
// std::runtime_error.
class Feed {
 public:
  struct Request {
    std::string source;
    Settings settings;  // Applied over the FOREBAY_* variables.
    unsigned rank;
    unsigned ranks;
    std::string group;              // Ranks with the same one share a feed, unless it is empty.
    std::uint64_t most_head_start;  // The records that a rank may take before the others come.
  };
  struct Record {
    std::shared_ptr<forebay_batch> owner;
    const void* data;  // Of its first field, which is all of a raw record.
    std::size_t size;
    std::uint64_t id;
    std::size_t index;  // In its batch.
  };

  // Blocks while the dataset is indexed. The rank leaves when the result is dropped.
  static std::shared_ptr<Feed> join(const Request& request);

  explicit Feed(const Request& request);

  // The rank's next record. Both block until it has been read.
  Record peek(unsigned rank);
  Record take(unsigned rank);

 private:
  bool admit(unsigned rank);
  Record record_at(std::uint64_t place);
  void drop_what_all_have_passed();

  std::unique_ptr<forebay_loader, void (*)(forebay_loader*)> loader_;
  std::uint64_t most_head_start_;
  std::mutex mutex_;
  std::vector<std::uint64_t> places_;  // Of each rank's next record.
  std::deque<std::shared_ptr<forebay_batch>> batches_;
  std::uint64_t first_place_ = 0;  // Of the first record in `batches_`.
  std::uint64_t end_place_ = 0;
  std::uint64_t epoch_ = 0;
};

}  // namespace forebay_caffe
