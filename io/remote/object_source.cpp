#include "io/remote/object_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.hpp"
#include "forebay/error.hpp"

namespace forebay::remote {
namespace {

// At S3's 100 ms to the first byte and 85 MB/s a connection, such a range takes 200 ms. Requests
// tend to end together, so the read-ahead is twice what would keep a link of 1.3 GB/s busy.
constexpr std::uint64_t kRangeBytes = 8 * kMiB;
constexpr std::uint64_t kObjectReadAheadBytes = 512 * kMiB;
// Keeps the connections busy for seconds between polls, yet bounds the memory that tiny objects
// take.
constexpr std::size_t kMostQueuedRanges = 32 * HttpClient::kConnections;
// A silent server may hold a read for minutes, and the caller must be able to check for a stop
// request.
constexpr std::chrono::milliseconds kLongestWait{50};

class ObjectSource final : public Source {
 public:
  ObjectSource(ObjectServer server, std::string root, std::shared_ptr<const Listing> listing)
      : server_(std::move(server)),
        root_(std::move(root)),
        listing_(std::move(listing)),
        version_(std::to_string(listing_->digest())) {
    if (std::ranges::all_of(listing_->files(), &FileStamp::has_version, &Listing::File::stamp))
      return;
    version_ += fmt::format(" {}", listing_->made_ns());
    server_.notes.warn(fmt::format(
        "{}: the server gives no ETag or Last-Modified, so only a change of size is noticed, and "
        "no later run can use what is cached; have it send one",
        printable(root_)));
  }

  [[nodiscard]] std::string name() const override {
    return is_one_object() ? path_of(listing_->files().front()) : root_;
  }
  [[nodiscard]] std::uint64_t size() const override {
    return is_one_object() ? listing_->files().front().stamp.size : listing_->size_bytes();
  }
  [[nodiscard]] Identity identity() const override {
    return {std::string(trimmed(name(), "/")) + '\0' + server_.identity, version_};
  }
  [[nodiscard]] bool is_on_device(std::uint64_t /*device*/) const override { return false; }
  [[nodiscard]] bool is_in_memory(Extent /*pages*/) const override { return false; }
  [[nodiscard]] std::string method() const override {
    return fmt::format("{}, up to {} ranges at once", server_.protocol, HttpClient::kConnections);
  }
  [[nodiscard]] std::uint64_t read_ahead_bytes() const override { return kObjectReadAheadBytes; }
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override;

  [[nodiscard]] HttpClient& client() const { return *server_.client; }
  [[nodiscard]] const Listing& listing() const { return *listing_; }
  [[nodiscard]] std::string path_of(const Listing::File& object) const {
    return join_path(root_, listing_->name(object));
  }

  // Throws DataError unless some of the range has come, from the version that was listed.
  void check(const Get& get, const Reply& reply, const FileStamp& listed) const {
    const bool is_as_listed = reply.object_size == listed.size &&
                              (!listed.has_version() || server_.is_immutable ||
                               FileStamp::of_object(listed.size, reply.version()) == listed);
    const bool is_gone = reply.status == 404 || reply.status == 410;
    if (is_gone || reply.status == 416 || (reply.is_success() && !is_as_listed)) {
      throw DataError(fmt::format(
          "{}: the object has {} since it was listed; let its writer finish, then start again",
          printable(get.path), is_gone ? "been deleted" : "changed"));
    }
    const std::string action = fmt::format("read at offset {}", get.range.offset);
    if (!reply.is_success()) throw_failure(get.path, action, reply);
    if (reply.received == 0) {
      throw DataError(fmt::format("{}: cannot {}: the server sent no bytes; check the server",
                                  printable(get.path), action));
    }
    if (reply.status == 200 && get.range.offset > 0) {
      server_.notes.warn(fmt::format(
          "{}: the server ignores requests for ranges, so each read starts from its object's first "
          "byte; use a server that honours them",
          printable(root_)));
    }
  }

 private:
  [[nodiscard]] bool is_one_object() const { return listing_->files().size() == 1; }

  ObjectServer server_;
  std::string root_;
  std::shared_ptr<const Listing> listing_;
  std::string version_;
};

// Cuts reads into ranges of single objects, which the client's thread writes straight into place.
class ObjectReader final : public Reader {
 public:
  explicit ObjectReader(const ObjectSource& source) : source_(source), queue_(source.client()) {}

  void submit(std::uint64_t offset, std::span<std::byte> into, std::uint64_t tag,
              Target /*target*/) override {
    const auto read = reads_.insert(reads_.end(), Read{{tag, nullptr}});
    uncut_.push_back({read, offset, into});
  }

  std::span<const Finished> poll() override { return advance({}); }
  std::span<const Finished> wait() override { return advance(kLongestWait); }

 private:
  struct Read {
    Finished outcome;
    std::uint64_t parts = 1;  // Its ranges under way, and what is left to cut.
  };
  using ReadIterator = std::list<Read>::iterator;
  struct Uncut {
    ReadIterator read;
    std::uint64_t offset;
    std::span<std::byte> into;
  };
  struct Range {
    ReadIterator read;
    const Listing::File* object;
  };

  std::span<const Finished> advance(Clock::duration timeout) {
    finished_.clear();
    cut_ranges();
    if (ranges_.empty()) return finished_;
    for (auto& [get, reply] : queue_.collect(finished_.empty() ? timeout : Clock::duration{}))
      take(std::move(get), reply);
    cut_ranges();
    return finished_;
  }

  void cut_ranges() {
    while (!uncut_.empty() && ranges_.size() < kMostQueuedRanges) {
      Uncut& rest = uncut_.front();
      if (rest.into.empty() || rest.read->outcome.error) {
        retire_part(rest.read);
        uncut_.pop_front();
        continue;
      }
      const Listing::File& object = source_.listing().file_at(rest.offset);
      const std::uint64_t start = rest.offset - object.start;
      const std::uint64_t size =
          std::min({kRangeBytes, rest.into.size(), left_after(object.stamp.size, start)});
      const auto pages =
          rest.into.first(std::min(rest.into.size(), std::max(round_up(size), kPageBytes)));
      std::ranges::fill(pages.subspan(size), std::byte{0});
      if (size > 0) {
        queue_.push({source_.path_of(object), "", {start, size}, pages.data(), next_tag_});
        ranges_.emplace(next_tag_++, Range{rest.read, &object});
        ++rest.read->parts;
      }
      rest.offset += pages.size();
      rest.into = rest.into.subspan(pages.size());
    }
  }

  void take(Get get, const Reply& reply) {
    const auto [read, object] = ranges_.at(get.tag);
    try {
      source_.check(get, reply, object->stamp);
      if (reply.received < get.range.size) {  // A server may give less than was asked for.
        get.range = {get.range.offset + reply.received, get.range.size - reply.received};
        get.into += reply.received;
        return queue_.push(std::move(get));
      }
    } catch (const DataError&) {
      if (!read->outcome.error) read->outcome.error = std::current_exception();
    }
    ranges_.erase(get.tag);
    retire_part(read);
  }

  void retire_part(ReadIterator read) {
    if (--read->parts > 0) return;
    finished_.push_back(read->outcome);
    reads_.erase(read);
  }

  const ObjectSource& source_;
  std::list<Read> reads_;
  std::deque<Uncut> uncut_;
  std::unordered_map<std::uint64_t, Range> ranges_;  // By tag.
  std::uint64_t next_tag_ = 0;
  std::vector<Finished> finished_;
  HttpClient::Queue queue_;
};

std::unique_ptr<Reader> ObjectSource::open_reader() const {
  return std::make_unique<ObjectReader>(*this);
}

}  // namespace

std::optional<FileStamp> stamp_from_probe(const Reply& probed) {
  // Only an empty object lacks a first byte.
  if (probed.status == 416) return FileStamp::of_object(0, "");
  if (!probed.is_success() || !probed.object_size) return std::nullopt;
  return FileStamp::of_object(*probed.object_size, probed.version());
}

void throw_failure(const std::string& path, std::string_view action, const Reply& reply) {
  const std::string message =
      fmt::format("{}: cannot {}: {}", printable(path), action, reply.failure);
  if (reply.status == 401 || reply.status == 403) throw AccessError(message);
  throw DataError(message);
}

std::unique_ptr<Source> open_objects(const ObjectServer& server, const std::string& root,
                                     std::shared_ptr<const Listing> listing) {
  return std::make_unique<ObjectSource>(server, root, std::move(listing));
}

}  // namespace forebay::remote
