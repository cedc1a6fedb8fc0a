#include <condition_variable>
#include <list>
#include <map>
#include <thread>

#include "base/cpus.hpp"
#include "formats/copies/compressed.hpp"
#include "formats/copies/packed_file.hpp"
#include "io/derived_source.hpp"
#include "io/sequential_reader.hpp"

namespace forebay {
namespace {

// A place within one shard's content. It can only move on.
class ShardCursor {
 public:
  ShardCursor(const FileSet& packed, std::size_t file, const PackedShard& shard)
      : reader_(packed.source(), packed.extent(file), kBufferBytes),
        content_(reader_, packed.extent(file), packed.path(file), shard.is_compressed),
        size_bytes_(shard.size_bytes) {}

  [[nodiscard]] std::uint64_t position() const { return position_; }

  // Zeroes whatever lies past the end. Throws DataError.
  void read(std::uint64_t offset, std::span<std::byte> into, const std::stop_token& stop) {
    std::vector<std::byte> skipped(std::min(offset - position_, 256 * kKiB));
    while (position_ < offset && !stop.stop_requested())
      fill(std::span(skipped).first(std::min(skipped.size(), offset - position_)));
    const std::uint64_t end = std::min(offset + into.size(), size_bytes_);
    while (position_ < end && !stop.stop_requested())
      fill(into.subspan(position_ - offset, std::min(end - position_, kMiB)));
    std::ranges::fill(into.subspan(end - offset), std::byte{0});
  }

 private:
  static constexpr std::uint64_t kBufferBytes = 8 * kMiB;

  void fill(std::span<std::byte> into) {
    if (content_.read(into) < into.size()) throw_rewritten(content_.path());
    position_ += into.size();
  }

  SequentialReader reader_;
  PackedFile content_;
  std::uint64_t size_bytes_;
  std::uint64_t position_ = 0;
};

class UnpackingSource final : public DerivedSource {
 public:
  UnpackingSource(const FileSet& packed, const Listing& listing, std::vector<PackedShard> shards)
      : DerivedSource(packed.shared_source(), listing.size_bytes()),
        packed_(packed),
        shards_(std::move(shards)) {
    for (const Listing::File& file : listing.files()) {
      starts_.push_back(file.start);
      if (file.stamp.size > 0) frames_.push_back({{file.start, round_up(file.stamp.size)}});
      largest_bytes_ = std::max(largest_bytes_, file.stamp.size);
    }
  }

  [[nodiscard]] Identity identity() const override {
    Identity identity = inner().identity();
    identity.location += ", streamed";
    return identity;
  }
  [[nodiscard]] std::span<const Frame> frames() const override { return frames_; }
  [[nodiscard]] bool is_unpacked_copy() const override { return false; }
  [[nodiscard]] std::string method() const override {
    return inner().method() + "; unpacked shard by shard";
  }
  // A shard for each thread.
  [[nodiscard]] std::uint64_t read_ahead_bytes() const override {
    return std::max(inner().read_ahead_bytes(), (kMostThreads - 1) * largest_bytes_);
  }
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<UnpackingReader>(*this);
  }

 private:
  static constexpr std::uint32_t kMostThreads = 4;

  // Each thread takes a shard, and serves its reads in turn. It keeps its cursor for the next ones.
  class UnpackingReader final : public Reader {
   public:
    explicit UnpackingReader(const UnpackingSource& source)
        : source_(source), queues_(std::min(bound_cpus(), kMostThreads)) {
      for (Queue& queue : queues_)
        threads_.emplace_back([this, &queue](const std::stop_token& stop) { work(queue, stop); });
    }

    void submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag,
                Target /*target*/) override {
      const std::lock_guard lock(mutex_);
      const auto read = reads_.insert(reads_.end(), Read{{tag, nullptr}});
      for (; !into.empty(); ++read->parts) {
        const std::size_t file =
            std::ranges::upper_bound(source_.starts_, offset) - source_.starts_.begin() - 1;
        const std::uint64_t start = offset - source_.starts_[file];
        const std::uint64_t size =
            std::min(into.size(), round_up(source_.shards_[file].size_bytes) - start);
        auto queue = std::ranges::find(queues_, file, &Queue::last_file);
        if (queue == queues_.end()) queue = std::ranges::min_element(queues_, {}, &Queue::bytes);
        queue->parts.push_back({read, file, start, into.first(size)});
        queue->last_file = file;
        queue->bytes += size;
        offset += size;
        into = into.subspan(size);
      }
      changed_.notify_all();
    }

    std::span<const Finished> poll() override { return collect({}); }
    std::span<const Finished> wait() override { return collect(std::chrono::milliseconds(50)); }

   private:
    struct Read {
      Finished outcome;
      std::size_t parts = 0;
    };
    struct Part {
      std::list<Read>::iterator read;
      std::size_t file;
      std::uint64_t offset;  // In the file's content.
      std::span<std::byte> into;
    };
    struct Queue {
      std::deque<Part> parts;
      std::uint64_t bytes = 0;
      std::optional<std::size_t> last_file;
    };

    std::span<const Finished> collect(std::chrono::milliseconds patience) {
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, patience, [&] { return !finished_.empty() || reads_.empty(); });
      return collected_ = std::exchange(finished_, {});
    }

    void work(Queue& queue, const std::stop_token& stop) {
      std::optional<ShardCursor> cursor;
      std::size_t file = 0;
      std::unique_lock lock(mutex_);
      while (changed_.wait(lock, stop, [&] { return !queue.parts.empty(); }) &&
             !stop.stop_requested()) {
        const Part part = queue.parts.front();
        queue.parts.pop_front();
        lock.unlock();
        std::exception_ptr error;
        try {
          if (!cursor || file != part.file || cursor->position() > part.offset)
            cursor.emplace(source_.packed_, file = part.file, source_.shards_[part.file]);
          cursor->read(part.offset, part.into, stop);
        } catch (const std::exception&) {
          error = std::current_exception();
          cursor.reset();
        }
        lock.lock();
        queue.bytes -= part.into.size();
        if (error) part.read->outcome.error = error;
        if (--part.read->parts > 0) continue;
        finished_.push_back(part.read->outcome);
        reads_.erase(part.read);
        changed_.notify_all();
      }
    }

    const UnpackingSource& source_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::list<Read> reads_;
    std::vector<Queue> queues_;
    std::vector<Finished> finished_;
    std::vector<Finished> collected_;
    std::vector<std::jthread> threads_;  // Last: they use all the rest.
  };

  FileSet packed_;
  std::vector<PackedShard> shards_;
  std::vector<std::uint64_t> starts_;  // By file.
  std::vector<Frame> frames_;
  std::uint64_t largest_bytes_ = 0;
};

}  // namespace

std::shared_ptr<const Source> make_unpacking_source(const FileSet& packed, const Listing& listing,
                                                    std::vector<PackedShard> shards) {
  return std::make_shared<UnpackingSource>(packed, listing, std::move(shards));
}

}  // namespace forebay
