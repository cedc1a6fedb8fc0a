#include "io/file_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "forebay/error.hpp"

namespace forebay {
namespace {

// Large enough that a call's cost vanishes, small enough that one block fills a device's queue.
constexpr std::uint64_t kPieceBytes = kMiB;

}  // namespace

using Route = LocalFile::Route;

FileReader::FileReader(const LocalFile& file, std::unique_ptr<ReadQueue> queue)
    : file_(file), queue_(std::move(queue)) {
  for (std::uint32_t id = 0; id < pieces_.size(); ++id) free_ids_.push_back(id);
}

FileReader::~FileReader() {
  // The kernel may still be writing to memory that our owner is about to free.
  results_.clear();
  try {
    while (results_.size() < running()) queue_->collect(results_, 1);
  } catch (const std::system_error&) {
    // The ring itself has failed; closing it cancels what it held.
    queue_.reset();
  }
}

void FileReader::submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag) {
  const auto read = reads_.insert(
      reads_.end(), Read{{tag, nullptr}, into.size(), divide_up(into.size(), kPieceBytes)});
  for (std::uint64_t start = 0; start < into.size(); start += kPieceBytes) {
    waiting_.push_back(
        {read, offset + start, into.subspan(start, std::min(kPieceBytes, into.size() - start))});
  }
  pending_bytes_ += into.size();
}

std::span<const Reader::Finished> FileReader::advance(unsigned at_least) {
  finished_.clear();
  start_waiting_pieces();
  if (running() == 0) return finished_;

  results_.clear();
  queue_->collect(results_, at_least);
  for (const auto [id, count] : results_) {
    try {
      if (!take_result(pieces_[id], count)) {
        push(id);
        continue;
      }
    } catch (const DataError&) {
      pieces_[id].read->outcome.error = std::current_exception();
    }
    retire(id);
  }
  return finished_;
}

void FileReader::start_waiting_pieces() {
  while (!waiting_.empty() && !free_ids_.empty()) {
    const std::uint32_t id = free_ids_.back();
    Piece& piece = pieces_[id] = waiting_.front();
    piece.route = file_.route_for({piece.offset, piece.into.size()});
    push(id);
    free_ids_.pop_back();
    waiting_.pop_front();
  }
}

void FileReader::push(std::uint32_t id) {
  const Piece& piece = pieces_[id];
  queue_->push({file_.descriptor(piece.route), piece.offset + piece.done,
                piece.into.subspan(piece.done), id});
}

bool FileReader::take_result(Piece& piece, std::int64_t count) const {
  if (count == -EINTR || count == -EAGAIN) return false;
  if (count == -EINVAL && piece.route == Route::direct) {
    // Some file systems accept O_DIRECT at open, and refuse it at the first read.
    file_.give_up_direct_reads();
    piece.route = Route::buffered;
    return false;
  }
  if (count <= 0) {
    file_.require_unchanged();
    throw DataError(
        fmt::format("{}: cannot read at offset {}: {}; check the storage, or restore the file",
                    file_.name(), piece.offset + piece.done,
                    count == 0 ? "the file ends early" : errno_text(static_cast<int>(-count))));
  }
  piece.done += static_cast<std::uint64_t>(count);
  if (piece.done < std::min<std::uint64_t>(piece.into.size(), file_.size() - piece.offset)) {
    // O_DIRECT cannot go on from the middle of a page.
    if (piece.route == Route::direct && piece.done % kPageBytes != 0) piece.route = Route::buffered;
    return false;
  }
  if (piece.route == Route::buffered) file_.drop_pages({piece.offset, piece.into.size()});
  // After a read's last piece, so that no byte of a newer version is ever passed on.
  if (piece.read->pieces_left == 1) file_.require_unchanged();
  return true;
}

void FileReader::retire(std::uint32_t id) {
  const auto read = pieces_[id].read;
  free_ids_.push_back(id);
  if (--read->pieces_left > 0) return;
  finished_.push_back(read->outcome);
  pending_bytes_ -= read->size;
  reads_.erase(read);
}

}  // namespace forebay
