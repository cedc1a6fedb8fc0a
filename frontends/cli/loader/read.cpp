#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/options/image.hpp"
#include "base/options/table.hpp"
#include "formats/text_lines.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/output_file.hpp"
#include "frontends/cli/common/terminal.hpp"
#include "frontends/cli/loader/preview.hpp"
#include "frontends/cli/loader/read_report.hpp"
#include "io/local/pending_file.hpp"
#include "io/probe.hpp"
#include "runtime/plan/forecast.hpp"

namespace forebay::cli {
namespace {

// Throws Error, naming the file.
ResumeState read_state(const std::filesystem::path& file) {
  const UniqueFd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 65536> piece{};
  ssize_t count = fd ? 1 : -1;
  while (count > 0 && text.size() <= ResumeState::kLongestBytes) {
    count = ::read(fd.get(), piece.data(), piece.size());
    text.append(piece.data(), std::max<ssize_t>(count, 0));
  }
  if (count < 0) {
    throw Error(fmt::format("{}: cannot read it: {}; give --resume a file that --save-state wrote",
                            file.string(), errno_text()));
  }
  return with_option_name(file.string(), [&] { return ResumeState(decoded_text(text, "")); });
}

// Durably, and in one step, so the file always holds a whole state. Throws Error.
void write_state(const std::filesystem::path& file, const std::string& state) {
  PendingFile pending(file);
  pending.append(as_bytes(state + '\n'));
  pending.sync();
  pending.publish(file, true);
}

volatile std::sig_atomic_t stopping_signal = 0;

// So that a run which is told to stop saves its state first. A second signal is not caught.
void catch_stopping_signals() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { stopping_signal = signal; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

// Takes its time over each batch, writes down what it was given, and keeps checkpoints.
class StandInTrainer {
 public:
  StandInTrainer(const Arguments& arguments, const Engine& engine)
      : engine_(engine),
        step_(arguments.seconds("step-ms").value_or(0)),
        batches_left_(arguments.count("batches").value_or(
            arguments.has("preview") && !arguments.has("epochs") ? 1 : Schedule::kEndless)),
        state_file_(arguments.text("save-state")),
        preview_file_(arguments.text("preview")) {
    const Format& dataset = engine.job().dataset.format();
    if (arguments.has("preview") && !engine.job().batches.images)
      throw OptionError(
          "preview: no images are decoded; leave `raw` unset, and have the image in `fields`");
    for (auto [flag, file] : {std::pair("ids", &ids_), std::pair("dump", &dump_)}) {
      const auto path = arguments.text(flag);
      if (!path) continue;
      require_other_than(dataset, *path);
      file->emplace(*path);
    }
    if (preview_file_) require_other_than(dataset, *preview_file_);
    if (!state_file_) return;
    require_other_than(dataset, *state_file_);
    catch_stopping_signals();
    checkpoint();
  }

  [[nodiscard]] bool wants_more() const { return batches_left_ > 0 && stopping_signal == 0; }

  void step(const Batch& batch) {
    const std::size_t records = batch.size() - batch.padding();
    if (ids_) {
      const std::string line = fmt::format("{}\n", fmt::join(batch.ids().first(records), " "));
      ids_->write(std::as_bytes(std::span(line)));
    }
    for (std::size_t record = 0; dump_ && record < records; ++record)
      dump_->write(batch.fields()[dumped_field()].record(record));
    if (const auto file = std::exchange(preview_file_, std::nullopt)) {
      const std::string sheet = contact_sheet(engine_.job(), batch);
      OutputFile output(*file);
      output.write(as_bytes(sheet));
      output.close();
      engine_.job().context.notes->note("the first batch is drawn in " + printable(*file));
    }
    std::this_thread::sleep_for(step_);
    --batches_left_;
    if (state_file_ && seconds_since(saved_at_) >= 1) checkpoint();
  }

  // Flushes the ids and the dump first, so that they never lag behind the saved state.
  void checkpoint() {
    if (ids_) ids_->flush();
    if (dump_) dump_->flush();
    if (state_file_) write_state(*state_file_, engine_.state());
    saved_at_ = Clock::now();
  }

  void finish() {
    checkpoint();
    if (ids_) ids_->close();
    if (dump_) dump_->close();
  }

 private:
  [[nodiscard]] std::size_t dumped_field() const {
    const BatchFormat& batches = engine_.job().batches;
    if (batches.images) return batches.images->field();
    return batches.records.shrunk() != nullptr ? batches.records.shrunk()->shrinker().image() : 0;
  }

  const Engine& engine_;
  std::chrono::duration<double> step_;
  std::uint64_t batches_left_;
  std::optional<std::string> state_file_;
  std::optional<std::string> preview_file_;  // Until it is written.
  Clock::time_point saved_at_;
  std::optional<OutputFile> ids_;
  std::optional<OutputFile> dump_;
};

ReadResult::Epoch run_epoch(Engine& engine, std::uint64_t number, StandInTrainer& trainer) {
  const std::string task = fmt::format("epoch {}", number);
  const std::uint64_t batches = engine.job().order.shape().batches;
  const auto tier_seconds = [&] {
    return engine.job().context.medium->traffic().value_or(Medium::Traffic{}).busy_seconds;
  };
  const double tier_seconds_before = tier_seconds();
  const std::uint64_t ticket = engine.start_epoch(number);
  for (std::uint64_t done = engine.resume_point().batch; trainer.wants_more();) {
    std::optional<Batch> batch;
    if (!engine.try_next(ticket, std::chrono::milliseconds(50), batch)) continue;
    if (!batch) break;
    trainer.step(*batch);
    engine.job().context.notes->progress(task, ++done, batches);
  }
  return {engine.stats(), tier_seconds() - tier_seconds_before};
}

std::uint64_t end_epoch_of(const Arguments& arguments, std::uint64_t first) {
  if (arguments.count("batches") == 0U)
    throw OptionError("batches: 0 is out of range; use 1 or more");
  const std::uint64_t end = arguments.count("epochs").value_or(first + 1);
  if (end == 0) throw OptionError("epochs: 0 is out of range; use 1 or more");
  if (end <= first) {
    throw OptionError(
        fmt::format("epochs: it counts from the first run's start, and {} are done; use more, or "
                    "leave it out to finish one",
                    first));
  }
  return end;
}

void run_read(const Arguments& arguments) {
  Options options = arguments.loader_options();
  std::optional<ResumeState> resumed;
  if (const auto file = arguments.text("resume"))
    options = resumed.emplace(read_state(*file)).applied_to(options, arguments.named_options());
  ReadResult result{.first_epoch = resumed ? resumed->point.epoch : 0};
  const std::uint64_t end_epoch = end_epoch_of(arguments, result.first_epoch);
  std::ignore = arguments.seconds("step-ms");  // A mistake should show before a long scan.
  const std::optional<double> stated_rate = arguments.rate("disk-rate");
  if (arguments.has("preview")) {
    if (options.device != "cpu") throw OptionError("preview: it needs `device` to be cpu");
    options.decode = true;
  }
  if (arguments.has("dump")) {
    if (options.device != "cpu") throw OptionError("dump: it needs `device` to be cpu");
    options.raw = options.raw || !(decodes_images(options) || options.shrink);
  }

  const auto terminal = std::make_shared<Terminal>();
  const auto start = Clock::now();
  Engine engine(arguments.operand(0), options, choose_platform(options, terminal), end_epoch,
                resumed);
  result.open_seconds = seconds_since(start);
  StandInTrainer trainer(arguments, engine);
  try {
    for (std::uint64_t number = result.first_epoch; number < end_epoch && trainer.wants_more();
         ++number)
      result.epochs.push_back(run_epoch(engine, number, trainer));
  } catch (const DataError&) {
    trainer.finish();
    throw;
  }
  trainer.finish();
  terminal->clear();
  if (stopping_signal != 0) std::raise(stopping_signal);

  const bool is_whole = engine.resume_point().epoch == end_epoch;
  if (result.epochs.size() > 1 && is_whole && ceiling_seconds(engine.plan(), 1) > 0) {
    result.disk_rate_probed = !stated_rate;
    result.disk_rate =
        stated_rate
            ? *stated_rate
            : probe_sequential_rate(
                  open_for_probing(arguments.operand(0), engine.job().context)->source().storage());
  }
  arguments.has("json") ? print_read_json(engine, result) : print_read_report(engine, result);
}

}  // namespace

Command read_command() {
  return {
      .name = "read",
      .summary = "Run epochs through the whole runtime into a stand-in trainer, and report.",
      .details = "Example: forebay read train_lmdb --cache /mnt/pmem0 --cache-size 64G --epochs 3",
      .operands = {"DATASET"},
      .flags = {{"epochs", "N",
                 "epochs to run, those before --resume included (default: to the end of one)"},
                {"batches", "N", "stop after N batches, if that comes first"},
                {"save-state", "FILE",
                 "keep the place there: each second, at the end, and on SIGINT or SIGTERM"},
                {"resume", "FILE", "go on from a saved state, with its order options"},
                kStepFlag,
                {"ids", "FILE", "write the ids delivered, one batch a line"},
                {"dump", "FILE",
                 "write each delivered record's stored bytes, or its pixels, back to back"},
                {"preview", "FILE",
                 "write the first batch's images as a PNG; alone, it stops there"},
                kDiskRateFlag,
                kJsonFlag},
      .takes_loader_options = true,
      .run = run_read};
}

}  // namespace forebay::cli
