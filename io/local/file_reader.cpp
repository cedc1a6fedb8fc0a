#include "io/local/file_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>
#include <thread>

#include "forebay/error.hpp"

namespace forebay {
namespace {

// Large enough that a call's cost vanishes, small enough that one block fills a device's queue.
constexpr std::uint64_t kPieceBytes = kMiB;

}  // namespace

using Route = LocalFile::Route;

FileReader::FileReader(Locate locate, std::unique_ptr<ReadQueue> queue, std::uint32_t depth)
    : locate_(std::move(locate)), queue_(std::move(queue)), pieces_(depth) {
  for (std::uint32_t id = 0; id < pieces_.size(); ++id) free_ids_.push_back(id);
}

FileReader::~FileReader() {
  // The kernel may still be writing to memory that our owner is about to free.
  results_.clear();
  try {
    while (results_.size() < running()) collect(1);
  } catch (const std::system_error&) {
    // The ring itself has failed; closing it cancels what it held.
    queue_.reset();
  }
}

void FileReader::submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag,
                        Target target) {
  const auto read = reads_.insert(reads_.end(), Read{{tag, nullptr}, into.size(), target});
  waiting_.push_back({read, offset, into});
}

std::span<const Reader::Finished> FileReader::advance(unsigned at_least) {
  finished_.clear();
  start_waiting_pieces();
  resume_paused_pieces(at_least);
  if (running() == 0) return finished_;

  results_.clear();
  collect(at_least);
  for (const auto [id, count] : results_) {
    if (pause(id, count)) continue;
    try {
      if (!take_result(pieces_[id], count)) {
        push(id);
        continue;
      }
    } catch (const DataError&) {
      pieces_[id].read->outcome.error = std::current_exception();
    }
    retire(std::exchange(pieces_[id], {}));
    free_ids_.push_back(id);
  }
  return finished_;
}

void FileReader::start_waiting_pieces() {
  while (!waiting_.empty() && !free_ids_.empty()) {
    Piece& rest = waiting_.front();
    Piece piece = rest;
    try {
      auto [file, offset] = locate_(rest.offset);
      piece.into = rest.into.first(
          std::min({kPieceBytes, rest.into.size(),
                    std::max(kPageBytes, round_up(left_after(file->size(), offset)))}));
      piece.offset = offset;
      piece.route = file->route_for({offset, piece.into.size()});
      piece.file = std::move(file);
    } catch (const DataError&) {
      rest.read->outcome.error = std::current_exception();
    }
    rest.offset += piece.into.size();
    rest.into = rest.into.subspan(piece.into.size());
    if (rest.into.empty()) waiting_.pop_front();
    if (!piece.file) {
      retire(piece);
      continue;
    }
    pieces_[free_ids_.back()] = std::move(piece);
    push(free_ids_.back());
    free_ids_.pop_back();
  }
}

void FileReader::push(std::uint32_t id) {
  const Piece& piece = pieces_[id];
  queue_->push({piece.file->descriptor(piece.route), piece.offset + piece.done,
                piece.into.subspan(piece.done), id, piece.read->target});
}

void FileReader::resume_paused_pieces(unsigned at_least) {
  if (paused_.empty()) return;
  if (at_least > 0 && running() == 0 && finished_.empty())
    std::this_thread::sleep_until(paused_.begin()->first);
  for (; !paused_.empty() && paused_.begin()->first <= Clock::now(); paused_.erase(paused_.begin()))
    push(paused_.begin()->second);
}

void FileReader::collect(unsigned at_least) {
  const Piece& any =
      *std::ranges::find_if(pieces_, [](const Piece& piece) { return piece.file != nullptr; });
  const StallWatch::Wait wait = any.file->waiting();
  queue_->collect(results_, at_least);
}

bool FileReader::pause(std::uint32_t id, std::int64_t count) {
  Piece& piece = pieces_[id];
  if (count > 0) {
    piece.failures = 0;
    has_given_up_ = false;
  }
  if (count >= 0 || count == -EINTR || count == -EAGAIN || has_given_up_) return false;
  const auto time = piece.file->retry_delay(static_cast<int>(-count), ++piece.failures);
  if (time) paused_.emplace(Clock::now() + *time, id);
  has_given_up_ = !time && piece.failures > 1;
  return time.has_value();
}

bool FileReader::take_result(Piece& piece, std::int64_t count) {
  const LocalFile& file = *piece.file;
  if (count == -EINTR || count == -EAGAIN) return false;
  if (count == -EINVAL && piece.route == Route::direct) {
    // Some file systems accept O_DIRECT at open, and refuse it at the first read.
    file.give_up_direct_reads();
    piece.route = Route::buffered;
    return false;
  }
  if (count <= 0) {
    file.require_unchanged();
    throw DataError(
        fmt::format("{}: cannot read at offset {}: {}; check the storage, or restore the file",
                    file.name(), piece.offset + piece.done,
                    count == 0 ? "the file ends early" : errno_text(static_cast<int>(-count))));
  }
  piece.done += static_cast<std::uint64_t>(count);
  if (piece.done < std::min<std::uint64_t>(piece.into.size(), file.size() - piece.offset)) {
    // O_DIRECT cannot go on from the middle of a page.
    if (piece.route == Route::direct && piece.done % kPageBytes != 0) piece.route = Route::buffered;
    return false;
  }
  if (piece.route == Route::buffered) file.drop_pages({piece.offset, piece.into.size()});
  // After the read, so that no byte of a newer version is ever passed on.
  file.require_unchanged();
  std::ranges::fill(piece.into.subspan(piece.done), std::byte{0});
  return true;
}

void FileReader::retire(const Piece& piece) {
  piece.read->bytes_left -= piece.into.size();
  if (piece.read->bytes_left > 0) return;
  finished_.push_back(piece.read->outcome);
  reads_.erase(piece.read);
}

}  // namespace forebay
