#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/options/image.hpp"
#include "base/options/table.hpp"
#include "base/url.hpp"
#include "formats/copies/unpacked.hpp"
#include "formats/lmdb/writer/writer.hpp"
#include "formats/recordio/writer.hpp"
#include "formats/registry/detect.hpp"
#include "formats/table/writer.hpp"
#include "formats/tar/writer.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/output_file.hpp"
#include "frontends/cli/common/report.hpp"
#include "frontends/cli/common/terminal.hpp"
#include "frontends/cli/convert/sorter.hpp"
#include "runtime/engine.hpp"
#include "runtime/job/field_kinds.hpp"
#include "runtime/order/permutation.hpp"

namespace forebay::cli {
namespace {

namespace fs = std::filesystem;

const std::array kOutputFormats{kRecordIoProtobufOutput, kRecordIoOutput, kLmdbOutput, kTarOutput,
                                kParquetOutput};

// Converting is the way out for input that does not fit the cache, so it unpacks beside the output.
class CopiesBeside final : public CopyStore {
 public:
  explicit CopiesBeside(fs::path output) : output_(std::move(output)) {}

  std::unique_ptr<File> find(const Source::Identity& /*original*/) override { return nullptr; }
  std::unique_ptr<File> create(const Source::Identity& /*original*/) override {
    return std::make_unique<Temporary>(output_);
  }
  [[nodiscard]] std::string remedy(std::string_view /*without_copy*/) const override {
    return "name an output in a directory with room for that copy too";
  }

 private:
  class Temporary final : public File {
   public:
    explicit Temporary(const fs::path& output) : file_(output) {}
    [[nodiscard]] int fd() const override { return file_.fd(); }
    void make_room(std::uint64_t /*size_bytes*/) override {}
    void keep(std::uint64_t /*size_bytes*/) override {}

   private:
    PendingFile file_;
  };

  fs::path output_;
};

fs::path output_of(const Arguments& arguments) {
  if (is_url(arguments.operand(1)))
    throw OptionError("OUT must be on this machine; upload it afterwards");
  const fs::path output = arguments.operand(1);
  return output.has_filename() ? output : output.parent_path();
}

void require_free(const DatasetWriter& writer, bool may_replace) {
  for (const fs::path& path : writer.paths()) {
    if (fs::is_directory(path))
      throw Error(fmt::format("{}: it is a directory; name a file for the output", path.string()));
    if (may_replace || !fs::exists(fs::symlink_status(path))) continue;
    throw Error(fmt::format("{}: it exists already; name another output, or add --overwrite",
                            path.string()));
  }
}

// Refuses to write the input's .idx, even if it has none: the next scan would check the input
// against it.
void require_other_than_idx(const FileSet& input, const fs::path& output) {
  if (output.extension() != ".idx") return;
  std::error_code absent;
  const fs::path rec = fs::path(output).replace_extension(".rec");
  for (std::size_t file = 0; file < input.size(); ++file) {
    if (!fs::equivalent(rec, input.path(file), absent)) continue;
    throw OptionError(fmt::format("{} would pass for the index of the input; name another output",
                                  output.string()));
  }
}

// One pass in stored order, which leaves no blocks in the cache.
Options for_one_pass(Options options, bool shuffles) {
  options.order = Order::stored;
  options.strategy = Strategy::none;
  options.class_weights.clear();
  options.weights.clear();
  options.repeat = 1;
  options.drop_last = false;
  options.device = "cpu";
  if (shuffles) options.dram = options.dram.bytes / 2;
  return as_only_rank(options);
}

struct Counts {
  std::uint64_t records = 0;
  std::uint64_t skipped = 0;
};

// The encoder for a dataset that is opened with `raw`.
void copy_record(std::span<const DecodedField> fields, std::uint64_t /*id*/, std::string& out) {
  out += as_text(fields[0].bytes);
}

// Calls take(id, payload) for each record.
template <class Take>
Counts encode_all(Engine& engine, const Encoder& encode, Take take) {
  const Dataset& dataset = engine.job().dataset;
  BadRecords bad_records(dataset.format(), engine.job().context.options.on_error,
                         *engine.job().context.notes);
  Counts counts;
  std::string payload;
  std::vector<DecodedField> values;
  const std::uint64_t ticket = engine.start_epoch(0);
  while (const std::optional<Batch> batch = engine.next(ticket)) {
    const std::vector<Tensor> fields = batch->fields();
    for (std::size_t index = 0; index < batch->size(); ++index) {
      const std::uint64_t id = batch->ids()[index];
      values.clear();
      for (const Tensor& field : fields)
        values.push_back(
            {field.name(), field.type(), field.record_shape(index), field.record(index)});
      try {
        payload.clear();
        encode(values, id, payload);
        take(id, as_bytes(payload));
        ++counts.records;
      } catch (const BadRecord& bad) {
        bad_records.meet(id, dataset.index().extent(RecordId{id}).offset, bad);
        ++counts.skipped;
      }
    }
    engine.job().context.notes->progress("converting", counts.records, dataset.index().records());
  }
  counts.skipped += engine.stats().skipped;
  if (counts.records == 0)
    throw DataError(dataset.name() + ": every record was skipped, so nothing is written");
  return counts;
}

Counts write_shuffled(Engine& engine, const Encoder& encode, const fs::path& output,
                      DatasetWriter& writer) {
  const Job& job = engine.job();
  const Permutation place_of(job.dataset.index().records(),
                             derive_key(job.context.options.seed, 0));
  RecordSorter sorter(output,
                      std::min(job.context.options.dram.bytes, job.context.available_memory() / 2));
  const Counts counts = encode_all(
      engine, encode, [&](std::uint64_t id, Bytes record) { sorter.add(place_of(id), record); });
  std::uint64_t written = 0;
  sorter.drain([&](Bytes record) {
    writer.add(record);
    job.context.notes->progress("shuffling", ++written, counts.records);
  });
  return counts;
}

void run_convert(const Arguments& arguments) {
  const OutputFormat& to = *with_option_name("to", [&] {
    if (!arguments.has("to"))
      throw OptionError(
          "it is missing; add --to parquet, tar, recordio-protobuf, recordio or lmdb");
    return &find_named(kOutputFormats, arguments.text("to").value_or(""));
  });
  for (const char* name : {"order", "repeat", "drop-last", "class-weights", "rank", "world-size",
                           "lanes", "weights", "subset"}) {
    if (!arguments.has(name)) continue;
    throw OptionError(fmt::format(
        "{}: convert writes each record once, in stored order or with --shuffle; leave it out",
        name));
  }
  Options options = for_one_pass(arguments.loader_options(), arguments.has("shuffle"));
  // For convert, `layout` and `channels` describe the input.
  const StoredPixels pixels{arguments.has("layout") ? std::optional(options.layout) : std::nullopt,
                            options.channels == Channels::bgr};
  if (to.name == "lmdb") options.layout = Options{}.layout;
  if (to.name == "lmdb" && options.channels != Channels::gray) options.channels.reset();
  if (decodes_images(options) || options.shrink)
    throw OptionError("convert copies images as they are stored; leave the image options out");
  const fs::path output = output_of(arguments);
  const std::unique_ptr<DatasetWriter> writer = to.make_writer(output);
  require_free(*writer, arguments.has("overwrite"));

  const auto terminal = std::make_shared<Terminal>();
  const Platform platform = choose_platform(options, terminal);
  CopiesBeside copies(output);
  std::unique_ptr<Format> input =
      open_format(arguments.operand(0), {options, platform.io, *terminal, copies});
  for (const fs::path& path : writer->paths()) {
    require_other_than(*input, path);
    require_other_than_idx(input->files(), path);
  }
  const bool is_raw = options.raw;
  // Those two have no payload for a record that could be copied.
  const bool has_payloads = !is_one_of(to.name, {"tar", "parquet"});
  options.raw |= (input->name() == to.name && has_payloads) ||
                 (input->name() == "leveldb" && to.name == "lmdb");
  Engine engine([&](const Context& /*context*/) { return std::move(input); }, options, platform, 1);

  const Dataset& dataset = engine.job().dataset;
  // A copy ignores the fields, but a doubt may also be about which records there are.
  if (!is_raw) dataset.survey().findings.require_no_doubts({});
  const bool is_copy = options.raw && has_payloads &&
                       (to.name != "recordio-protobuf" || dataset.format().name() == to.name);
  const Job& job = engine.job();
  std::vector<bool> are_texts;
  for (const FieldKind kind : field_kinds(dataset, job.batches, options))
    are_texts.push_back(kind == FieldKind::text || kind == FieldKind::name);
  const ConvertInput described{dataset.format(),     dataset.decoder().fields(), dataset.survey(),
                               job.context.options,  *job.context.notes,         pixels,
                               std::move(are_texts), dataset.class_names()};
  const Encoder encode = is_copy ? copy_record : to.make_encoder(described);
  writer->describe(described);
  const Counts counts = arguments.has("shuffle")
                            ? write_shuffled(engine, encode, output, *writer)
                            : encode_all(engine, encode, [&](std::uint64_t /*id*/, Bytes record) {
                                writer->add(record);
                              });
  writer->finish(arguments.has("overwrite"));
  terminal->clear();

  const std::uint64_t bytes = fs::file_size(writer->paths()[0]);
  if (arguments.has("json")) {
    return print_json({{"format", to.name},
                       {"records", counts.records},
                       {"skipped", counts.skipped},
                       {"file_bytes", bytes},
                       {"notes", terminal->all()}});
  }
  print_row("wrote", fmt::format("{}: {}, {} records, {}", output.string(), to.name, counts.records,
                                 format_size(bytes)));
  if (counts.skipped > 0) print_row("skipped", std::to_string(counts.skipped));
  print_notes(*terminal);
}

}  // namespace

Command convert_command() {
  return {.name = "convert",
          .summary = "Write a dataset in another format.",
          .details =
              "The output appears whole or not at all. Example:\n"
              "  forebay convert train.csv train.rec --to recordio-protobuf --shuffle",
          .operands = {"IN", "OUT"},
          .flags = {{"to", "FORMAT", "parquet, tar, recordio-protobuf, recordio or lmdb"},
                    {"shuffle", "", "write the records in a full shuffle, keyed by --seed"},
                    {"overwrite", "", "replace OUT if it exists"},
                    kJsonFlag},
          .takes_loader_options = true,
          .run = run_convert};
}

}  // namespace forebay::cli
