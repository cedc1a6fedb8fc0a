#include "formats/computed/computed.hpp"

#include <fmt/core.h>

#include <random>

#include "formats/computed/probe.hpp"

namespace forebay::computed {
namespace {

// The address space in which the records have their extents. It has no bytes.
class IndexSpace final : public Source {
 public:
  IndexSpace(std::string name, std::uint64_t size_bytes, Identity identity)
      : name_(std::move(name)), size_bytes_(size_bytes), identity_(std::move(identity)) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] std::uint64_t size() const override { return size_bytes_; }
  [[nodiscard]] Identity identity() const override { return identity_; }
  [[nodiscard]] bool is_on_device(std::uint64_t /*device*/) const override { return false; }
  [[nodiscard]] bool is_in_memory(Extent /*pages*/) const override { return false; }
  [[nodiscard]] std::string method() const override { return "worker processes"; }
  [[nodiscard]] std::unique_ptr<Reader> open_reader() const override {
    return std::make_unique<IdleReader>();
  }

 private:
  class IdleReader final : public Reader {
    void submit(std::uint64_t /*offset*/, std::span<std::byte> /*into*/, std::uint64_t /*tag*/,
                Target /*target*/) override {
      throw std::logic_error("computed records are made by their FrameDecoder");
    }
    std::span<const Finished> poll() override { return {}; }
    std::span<const Finished> wait() override { return {}; }
  };

  std::string name_;
  std::uint64_t size_bytes_;
  Identity identity_;
};

class PartsDecoder final : public Decoder {
 public:
  explicit PartsDecoder(const Probe& probe) : Decoder("computed", fields_of(probe)) {}

  std::uint64_t decode(StoredRecord record, FieldWriter& out) const override {
    const Head head = Head::of(record.bytes);
    const Bytes parts = record.bytes.subspan(sizeof(Head));
    if (!head.is_sample())
      throw BadRecord(std::string(as_text(parts).substr(0, as_text(parts).find('\n'))),
                      "mend that");
    out.add_flat(0, ElementType::uint8, parts.first(head.bulk_bytes));
    out.add_flat(1, ElementType::uint8, parts.last(head.rest_bytes));
    if (fields().size() > 2) {
      head.kind == Head::Kind::labelled_sample ? out.add_integer(2, head.label)
                                               : out.add_null(2, ElementType::int64);
    }
    return parts.size();
  }

 private:
  static std::vector<FieldSpec> fields_of(const Probe& probe) {
    const auto part = [&](const char* name, std::uint64_t Head::*bytes) {
      std::uint64_t own = 0;
      std::uint64_t all = 0;
      for (const auto& [index, head] : probe.heads()) {
        own += head.*bytes;
        all += head.record_bytes();
      }
      return FieldSpec{.name = name,
                       .bytes_per_record = 16,
                       .share_of_stored = static_cast<double>(own) / static_cast<double>(all),
                       .stated = StatedType{ElementType::uint8, {-1}}};
    };
    std::vector fields{part("bulk", &Head::bulk_bytes), part("rest", &Head::rest_bytes)};
    if (probe.has_labels()) fields.push_back({"label", sizeof(std::int64_t), 0, true});
    return fields;
  }
};

class Computed final : public Format, FrameDecoder {
 public:
  Computed(const Description& description, std::shared_ptr<Workers> workers, Probe probe,
           const Options& options)
      : Format(FileSet(space_of(description, probe, options))),
        workers_(std::move(workers)),
        probe_(std::move(probe)),
        records_(description.records),
        record_bytes_(probe_.extent_bytes()),
        scope_(!options.cache_key.empty() ? Scope::all_runs
               : description.run.empty()  ? Scope::loader
                                          : Scope::run) {}

  [[nodiscard]] std::string_view name() const override { return "computed"; }
  [[nodiscard]] const FrameDecoder* frame_decoder() const override { return this; }
  [[nodiscard]] bool is_computed() const override { return true; }
  [[nodiscard]] Scope cache_scope() const override { return scope_; }

  void scan(Scan& scan) const override { scan.append_rows({0, record_bytes_}, records_); }
  [[nodiscard]] std::unique_ptr<Decoder> decoder(std::string_view /*schema*/) const override {
    return std::make_unique<PartsDecoder>(probe_);
  }

 private:
  static std::shared_ptr<const Source> space_of(const Description& description, const Probe& probe,
                                                const Options& options) {
    const bool has_key = !options.cache_key.empty();
    std::random_device random;
    const std::string run =
        description.run.empty() ? fmt::format("{} {}", random(), random()) : description.run;
    return std::make_shared<IndexSpace>(
        description.name, description.records * probe.extent_bytes(),
        Source::Identity{fmt::format("computed {} {} {} {}", description.name, description.records,
                                     has_key, has_key ? options.cache_key : run),
                         std::to_string(probe.digest())});
  }

  [[nodiscard]] const Source& input() const override { return source(); }
  // Finished runs wait in memory for their turn, so this bounds that too.
  [[nodiscard]] std::uint64_t read_ahead_bytes() const override {
    return (2 * workers_->size() + 1) * 16 * kMiB;
  }
  [[nodiscard]] Sizes sizes_of(Extent stretch) const override {
    return {stretch.size, stretch.size};
  }
  [[nodiscard]] std::uint64_t table_bytes() const override { return 0; }

  void refine_sizes(BlockLayout& layout) const override {
    for (BlockId id{}; id < layout.size(); ++id) {
      const Block& block = layout[id];
      const std::uint64_t middle = block.first_offset / record_bytes_ + block.records / 2;
      layout.expect_reads(id, block.records * probe_.mean_bytes());
      layout.expect_table(id, probe_.guess_at(middle, block.records));
    }
  }

  // The workers start at once, and a task only waits for them.
  [[nodiscard]] std::vector<Task> plan(std::span<const Extent> records,
                                       std::string_view only_field) const override {
    const auto index_of = [&](std::size_t record) {
      return records[record].offset / record_bytes_;
    };
    std::vector<Task> tasks;
    for (std::size_t first = 0, end = 1; first < records.size(); first = end++) {
      const auto probed = probe_.heads().find(index_of(first));
      if (!only_field.empty() && probed != probe_.heads().end()) {
        const Head bare{probed->second.kind, probed->second.label, 0, 0};
        tasks.push_back({{}, [first, bare](std::span<const Bytes> /*inputs*/, const Emit& emit) {
                           emit(first, std::as_bytes(std::span(&bare, 1)));
                         }});
        continue;
      }
      while (end < records.size() && index_of(end) == index_of(first) + end - first) ++end;
      // Samples may be far larger than the probe's.
      const std::uint64_t most_bytes = 2 * (end - first) * record_bytes_ + kMiB;
      tasks.push_back(
          {{},
           [this, first, run = workers_->submit({index_of(first), end - first, 0}, most_bytes)](
               std::span<const Bytes> /*inputs*/, const Emit& emit) {
             std::size_t record = first;
             workers_->take(run, [&](Bytes made) { emit(record++, made); });
           }});
    }
    return tasks;
  }

  std::shared_ptr<Workers> workers_;
  Probe probe_;
  std::uint64_t records_;
  std::uint64_t record_bytes_;  // Of each extent.
  Scope scope_;
};

}  // namespace

std::unique_ptr<Format> open(const Description& description, std::shared_ptr<Workers> workers,
                             const Options& options, Notes& notes) {
  Probe probe(*workers, description.records, notes);
  return std::make_unique<Computed>(description, std::move(workers), std::move(probe), options);
}

}  // namespace forebay::computed
