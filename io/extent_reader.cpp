#include "io/extent_reader.hpp"

#include <algorithm>

namespace forebay {
namespace {

constexpr std::uint64_t kLongestRunBytes = kMiB;
constexpr std::uint64_t kLongestGapBytes = 16 * kKiB;
// Keeps a deep queue fed, while the list of runs stays small whatever the buffer.
constexpr std::size_t kMostRuns = 256;

}  // namespace

ExtentReader::ExtentReader(const Source& source, std::uint64_t buffer_bytes)
    : source_(source),
      buffer_(Mapping::for_reads(round_down(buffer_bytes))),
      space_(buffer_.size()) {}

void ExtentReader::submit(Request request, std::uint64_t tag) {
  requests_.push_back({std::move(request), {tag, nullptr}});
  unstarted_.push_back(&requests_.back());
}

ExtentReader::Run ExtentReader::next_run(Active& request) const {
  const std::uint64_t longest = std::min(kLongestRunBytes, buffer_.size() / 4);
  Run run{&request, request.next, request.next + 1, request.extent_of(request.next).pages()};
  for (; request.receive && run.end < request.count; ++run.end) {
    const Extent next = request.extent_of(run.end).pages();
    if (next.offset < run.pages.offset || next.offset > run.pages.end() + kLongestGapBytes) break;
    const std::uint64_t size = std::max(run.pages.size, next.end() - run.pages.offset);
    if (size > std::max(longest, run.pages.size)) break;
    run.pages.size = size;
  }
  return run;
}

void ExtentReader::start_runs() {
  if (!reader_) reader_ = source_.open_reader();
  while (!unstarted_.empty()) {
    Active& request = *unstarted_.front();
    if (request.next == request.count || request.outcome.error) {
      request.has_started = true;
      unstarted_.pop_front();
      continue;
    }
    if (runs_.size() == kMostRuns) return;
    Run run = next_run(request);
    if (request.receive) {
      ensure(run.pages.size <= buffer_.size(), "an extent fits its reader's buffer");
      const std::optional<std::uint64_t> offset = space_.allocate(run.pages.size);
      if (!offset) return;
      run.data = buffer_.data() + *offset;
    } else {
      run.data = std::exchange(request.into, request.into + run.pages.size);
    }
    reader_->submit(run.pages.offset, {run.data, run.pages.size}, runs_done_ + runs_.size(),
                    request.target);
    bytes_read_ += std::min(run.pages.end(), source_.size()) - run.pages.offset;
    request.next = run.end;
    ++request.runs;
    runs_.push_back(run);
  }
}

void ExtentReader::deliver(const Run& run) {
  if (run.request == nullptr) return;
  Active& request = *run.request;
  --request.runs;
  try {
    for (std::uint64_t index = run.first; index < run.end && !request.outcome.error; ++index) {
      const Extent extent = request.extent_of(index);
      request.receive(index, {run.data + (extent.offset - run.pages.offset), extent.size});
    }
  } catch (...) {
    request.outcome.error = std::current_exception();
  }
  space_.free(run.data - buffer_.data());
}

std::span<const Reader::Finished> ExtentReader::advance(bool waits) {
  start_runs();
  for (const Reader::Finished& read : waits && !runs_.empty() ? reader_->wait() : reader_->poll()) {
    Run& run = runs_[read.tag - runs_done_];
    run.has_arrived = true;
    if (read.error && !run.request->outcome.error) run.request->outcome.error = read.error;
    // A read that went straight to its place need not wait for earlier ones.
    if (!run.request->receive) --std::exchange(run.request, nullptr)->runs;
  }
  for (; !runs_.empty() && runs_.front().has_arrived; runs_.pop_front(), ++runs_done_)
    deliver(runs_.front());
  finished_.clear();
  std::erase_if(requests_, [&](const Active& request) {
    const bool has_ended = request.has_started && request.runs == 0;
    if (has_ended) finished_.push_back(request.outcome);
    return has_ended;
  });
  return finished_;
}

void ExtentReader::cancel() {
  reader_.reset();
  runs_.clear();
  requests_.clear();
  unstarted_.clear();
  space_ = RingAllocator(buffer_.size());
}

void ExtentReader::read(Request request) try {
  ensure(is_idle(), "a blocking read has its reader to itself");
  submit(std::move(request), 0);
  while (!is_idle()) {
    const std::span<const Reader::Finished> ended = advance(true);
    const std::exception_ptr error = (ended.empty() ? requests_.front().outcome : ended[0]).error;
    if (error) std::rethrow_exception(error);
  }
} catch (...) {
  cancel();
  throw;
}

std::vector<std::byte> ExtentReader::copy(Extent extent) {
  std::vector<std::byte> result;
  read(
      1, [&](std::uint64_t) { return extent; },
      [&](std::uint64_t, std::span<const std::byte> bytes) {
        result.assign(bytes.begin(), bytes.end());
      });
  return result;
}

}  // namespace forebay
