#include "io/local/file_reader.hpp"

#include <algorithm>
#include <system_error>
#include <thread>

#include "forebay/error.hpp"

namespace forebay {

using Route = LocalFile::Route;

FileReader::FileReader(Files files, std::unique_ptr<ReadQueue> queue, std::uint32_t most_pieces)
    : files_(std::move(files)), most_pieces_(most_pieces), queue_(std::move(queue)) {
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
  uncut_.push_back({read, offset, into});
}

std::span<const Reader::Finished> FileReader::advance(unsigned at_least) {
  finished_.clear();
  retire_checked_pieces();
  cut_pieces();
  start_opened_pieces();
  if (!finished_.empty()) at_least = 0;
  resume_paused_pieces();
  if (running() > 0) {
    take_results(at_least);
  } else if (at_least > 0) {
    wait_for_a_stage();
  }
  retire_checked_pieces();
  return finished_;
}

void FileReader::cut_pieces() {
  while (!uncut_.empty() && opening_.size() < ReadQueue::kDepth &&
         opening_.size() + running() + paused_.size() + checking_.size() < most_pieces_) {
    Piece& rest = uncut_.front();
    const Extent file = files_.extent_at(rest.offset);
    auto& [latest_start, latest] = latest_file_;
    if (!latest.valid() || latest_start != file.offset)
      latest_file_ = {file.offset,
                      opens_.start(std::bind_front(std::cref(files_.open_at), rest.offset))};
    const std::uint64_t size =
        std::min({kPieceBytes, rest.into.size(),
                  std::max(kPageBytes, round_up(left_after(file.end(), rest.offset)))});
    opening_.emplace_back(Piece{rest.read, rest.offset - file.offset, rest.into.first(size)},
                          latest);
    rest.offset += size;
    rest.into = rest.into.subspan(size);
    if (rest.into.empty()) uncut_.pop_front();
  }
}

// In the order of their cutting, or a disk would seek.
void FileReader::start_opened_pieces() {
  for (; !opening_.empty() && !free_ids_.empty() && is_ready(opening_.front().second);
       opening_.pop_front()) {
    auto& [piece, opening] = opening_.front();
    try {
      piece.file = opening.get();
    } catch (const DataError&) {
      piece.read->outcome.error = std::current_exception();
      latest_file_ = {};  // So that a later read tries again.
      retire(piece);
      continue;
    }
    piece.route = piece.file->route_for({piece.offset, piece.into.size()});
    pieces_[free_ids_.back()] = std::move(piece);
    push(free_ids_.back());
    free_ids_.pop_back();
  }
}

void FileReader::take_results(unsigned at_least) {
  results_.clear();
  collect(at_least);
  for (const auto [id, count] : results_) {
    if (pause(id, count)) continue;
    try {
      if (!take_result(pieces_[id], count)) {
        push(id);
        continue;
      }
      Piece piece = std::exchange(pieces_[id], {});
      // After the read, so that no byte of a newer version is ever passed on.
      std::future<void> checked = checks_.start(
          [file = std::move(piece.file), offset = piece.offset, bytes = piece.into]() mutable {
            std::exchange(file, nullptr)->check_read(offset, bytes);
          });
      checking_.emplace_back(std::move(piece), std::move(checked));
    } catch (const DataError&) {
      pieces_[id].read->outcome.error = std::current_exception();
      retire(std::exchange(pieces_[id], {}));
    }
    free_ids_.push_back(id);
  }
}

void FileReader::retire_checked_pieces() {
  for (; !checking_.empty() && is_ready(checking_.front().second); checking_.pop_front()) {
    auto& [piece, checked] = checking_.front();
    try {
      checked.get();
    } catch (const DataError&) {
      piece.read->outcome.error = std::current_exception();
    }
    retire(piece);
  }
}

void FileReader::push(std::uint32_t id) {
  const Piece& piece = pieces_[id];
  queue_->push({piece.file->descriptor(piece.route), piece.offset + piece.done,
                piece.into.subspan(piece.done), id, piece.read->target});
}

void FileReader::wait_for_a_stage() const {
  const auto deadline =
      paused_.empty() ? Clock::now() + std::chrono::seconds(1) : paused_.begin()->first;
  if (!checking_.empty()) {
    checking_.front().second.wait_until(deadline);
  } else if (!opening_.empty() && !free_ids_.empty()) {
    opening_.front().second.wait_until(deadline);
  } else if (!paused_.empty()) {
    std::this_thread::sleep_until(deadline);
  }
}

void FileReader::resume_paused_pieces() {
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
    file.throw_unreadable(piece.offset + piece.done, count == 0
                                                         ? "the file ends early"
                                                         : errno_text(static_cast<int>(-count)));
  }
  piece.done += static_cast<std::uint64_t>(count);
  if (piece.done < std::min<std::uint64_t>(piece.into.size(), file.size() - piece.offset)) {
    // O_DIRECT cannot go on from the middle of a page.
    if (piece.route == Route::direct && piece.done % kPageBytes != 0) piece.route = Route::buffered;
    return false;
  }
  if (piece.route == Route::buffered) file.drop_pages({piece.offset, piece.into.size()});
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
