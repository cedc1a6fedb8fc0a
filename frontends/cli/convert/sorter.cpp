#include "frontends/cli/convert/sorter.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <queue>

#include "forebay/error.hpp"
#include "formats/fields/element_type.hpp"

namespace forebay::cli {

class RecordSorter::Run {
 public:
  Run(int fd, std::uint64_t start, std::uint64_t end, std::uint64_t buffer_bytes)
      : fd_(fd), next_(start), end_(end), buffer_bytes_(buffer_bytes) {}

  // Moves to the next record; false at the end.
  bool advance() {
    if (next_ == end_ && used_ == buffer_.size()) return false;
    header_ = load<Header>(take(sizeof(Header)).data());
    return true;
  }
  [[nodiscard]] std::uint64_t key() const { return header_.key; }
  // Once after each advance().
  Bytes record() { return take(header_.size); }

 private:
  Bytes take(std::uint64_t size) {
    if (size > buffer_.size() - used_) {
      buffer_.erase(0, std::exchange(used_, 0));
      std::uint64_t filled = buffer_.size();
      buffer_.resize(std::min(std::max(size, buffer_bytes_), filled + end_ - next_));
      while (filled < buffer_.size()) {
        const ssize_t count =
            ::pread(fd_, &buffer_[filled], buffer_.size() - filled, static_cast<off_t>(next_));
        if (count == 0) errno = EIO;
        if (count <= 0)
          throw Error("cannot read a temporary file back: " + errno_text() + "; check the storage");
        filled += count;
        next_ += count;
      }
    }
    return as_bytes(buffer_).subspan(std::exchange(used_, used_ + size), size);
  }

  int fd_;
  std::uint64_t next_;
  std::uint64_t end_;
  std::uint64_t buffer_bytes_;
  std::string buffer_;
  std::uint64_t used_ = 0;
  Header header_{};
};

RecordSorter::RecordSorter(std::filesystem::path output, std::uint64_t memory_bytes)
    : output_(std::move(output)), memory_bytes_(memory_bytes) {
  // Reserved pages cost nothing until they are touched, while growing would double the memory.
  memory_.reserve(memory_bytes);
  places_.reserve(memory_bytes / (sizeof(Header) + sizeof places_[0]));
}

void RecordSorter::add(std::uint64_t key, Bytes record) {
  const std::uint64_t needed =
      memory_.size() + sizeof(Header) + record.size() + (places_.size() + 1) * sizeof places_[0];
  if (needed > memory_bytes_ && !places_.empty()) spill();
  places_.emplace_back(key, memory_.size());
  const std::array header{Header{key, record.size()}};
  memory_.append(as_text(std::as_bytes(std::span(header)))).append(as_text(record));
}

void RecordSorter::empty_memory(const std::function<void(Bytes)>& take) {
  std::ranges::sort(places_);
  for (const auto& [key, offset] : places_)
    take(as_bytes(memory_).subspan(offset, sizeof(Header) + load<Header>(&memory_[offset]).size));
  places_.clear();
  memory_.clear();
}

void RecordSorter::spill() {
  PendingFile& file = file_ ? *file_ : file_.emplace(output_);
  empty_memory([&](Bytes framed) { file.append(framed); });
  file.flush();
  run_ends_.push_back(file.size());
}

void RecordSorter::drain(const std::function<void(Bytes)>& take) {
  if (!file_) return empty_memory([&](Bytes framed) { take(framed.subspan(sizeof(Header))); });
  spill();
  memory_.shrink_to_fit();
  places_.shrink_to_fit();

  std::deque<Run> runs;
  const auto is_later = [](const Run* a, const Run* b) { return a->key() > b->key(); };
  std::priority_queue<Run*, std::vector<Run*>, decltype(is_later)> heads;
  const auto advance = [&](Run& run) {
    if (run.advance()) heads.push(&run);
  };
  std::uint64_t start = 0;
  for (const std::uint64_t end : run_ends_)
    advance(runs.emplace_back(file_->fd(), std::exchange(start, end), end,
                              memory_bytes_ / 2 / run_ends_.size()));
  while (!heads.empty()) {
    Run& run = *heads.top();
    heads.pop();
    take(run.record());
    advance(run);
  }
}

}  // namespace forebay::cli
