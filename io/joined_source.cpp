#include "io/joined_source.hpp"

#include <algorithm>
#include <map>

#include "base/checksum.hpp"

namespace forebay {

class JoinedSource::SplittingReader final : public Reader {
 public:
  explicit SplittingReader(const JoinedSource& joined) : joined_(joined) {}

  void submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag,
              Target target) override {
    Read& read = reads_[submitted_] = {{tag, nullptr}};
    while (!into.empty()) {
      const std::size_t piece = joined_.piece_at(offset);
      const std::uint64_t size = std::min(into.size(), joined_.starts_[piece + 1] - offset);
      const auto& [source, extent] = joined_.pieces_[piece];
      std::unique_ptr<Reader>& reader = readers_[source.get()];
      if (!reader) reader = source->open_reader();
      reader->submit(extent.offset + offset - joined_.starts_[piece], into.first(size), submitted_,
                     target);
      read.readers.push_back(reader.get());
      offset += size;
      into = into.subspan(size);
    }
    ++submitted_;
  }

  std::span<const Finished> poll() override {
    finished_.clear();
    for (const auto& [source, reader] : readers_) take(*reader, reader->poll());
    return finished_;
  }
  std::span<const Finished> wait() override {
    if (!poll().empty() || reads_.empty()) return finished_;
    Reader& oldest = *reads_.begin()->second.readers.front();
    take(oldest, oldest.wait());
    return finished_;
  }

 private:
  struct Read {
    Finished outcome;
    std::vector<Reader*> readers{};  // One for each part that is under way.
  };

  void take(Reader& reader, std::span<const Finished> parts) {
    for (const Finished& part : parts) {
      Read& read = reads_.at(part.tag);
      if (part.error) read.outcome.error = part.error;
      read.readers.erase(std::ranges::find(read.readers, &reader));
      if (!read.readers.empty()) continue;
      finished_.push_back(read.outcome);
      reads_.erase(part.tag);
    }
  }

  const JoinedSource& joined_;
  std::map<const Source*, std::unique_ptr<Reader>> readers_;
  std::map<std::uint64_t, Read> reads_;
  std::uint64_t submitted_ = 0;
  std::vector<Finished> finished_;
};

JoinedSource::JoinedSource(std::string name, std::vector<Piece> pieces)
    : name_(std::move(name)), pieces_(std::move(pieces)) {
  for (const auto& [source, extent] : pieces_) {
    if (std::ranges::count(sources_, source.get()) == 0) sources_.push_back(source.get());
    for (Frame frame : source->frames()) {
      if (frame.extent.offset < extent.offset || frame.extent.offset >= extent.end()) continue;
      frame.extent.offset += starts_.back() - extent.offset;
      frames_.push_back(frame);
    }
    starts_.push_back(starts_.back() + round_up(extent.size));
  }
}

std::size_t JoinedSource::piece_at(std::uint64_t offset) const {
  return std::upper_bound(starts_.begin(), starts_.end() - 1, offset) - starts_.begin() - 1;
}

Source::Identity JoinedSource::identity() const {
  Identity joined;
  for (const Source* const source : sources_) {
    const Identity own = source->identity();
    joined.location += own.location + '\0';
    joined.version += own.version + '\0';
  }
  RunningChecksum extents;
  for (const Piece& piece : pieces_) extents.add(std::as_bytes(std::span(&piece.extent, 1)));
  joined.version += std::to_string(extents.value());
  return joined;
}

const Source& JoinedSource::storage() const {
  return std::ranges::max(sources_, {}, &Source::size)->storage();
}

bool JoinedSource::is_on_device(std::uint64_t device) const {
  return std::ranges::all_of(sources_, [&](const Source* s) { return s->is_on_device(device); });
}

bool JoinedSource::is_in_memory(Extent pages) const {
  const std::size_t piece = piece_at(pages.offset);
  const auto& [source, extent] = pieces_[piece];
  return source->is_in_memory({extent.offset + pages.offset - starts_[piece],
                               std::min(pages.size, starts_[piece + 1] - pages.offset)});
}

bool JoinedSource::is_unpacked_copy() const {
  return std::ranges::all_of(sources_, &Source::is_unpacked_copy);
}

void JoinedSource::require_unchanged() const {
  for (const Source* const source : sources_) source->require_unchanged();
}

std::vector<Extent> JoinedSource::take_touched() const {
  std::vector<Extent> all;
  for (const Source* const source : sources_) {
    for (const Extent touched : source->take_touched()) {
      for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
        const Extent own = pieces_[piece].extent;
        const std::uint64_t first = std::max(touched.offset, own.offset);
        const std::uint64_t end = std::min(touched.end(), own.end());
        if (pieces_[piece].source.get() == source && first < end)
          all.push_back({starts_[piece] + first - own.offset, end - first});
      }
    }
  }
  return all;
}

std::uint64_t JoinedSource::read_ahead_bytes() const {
  return std::ranges::max(sources_, {}, &Source::read_ahead_bytes)->read_ahead_bytes();
}

std::unique_ptr<Reader> JoinedSource::open_reader() const {
  return std::make_unique<SplittingReader>(*this);
}

}  // namespace forebay
