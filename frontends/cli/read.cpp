#include <fmt/format.h>

#include <thread>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output_file.hpp"
#include "frontends/cli/read_report.hpp"
#include "frontends/cli/report.hpp"
#include "frontends/cli/terminal.hpp"
#include "io/probe.hpp"

namespace forebay::cli {
namespace {

// Takes its time over each batch, and writes down what it was given.
class StandInTrainer {
 public:
  StandInTrainer(const Arguments& arguments, double step_seconds, const FileSet& dataset)
      : step_(step_seconds) {
    for (auto [flag, file] : {std::pair("ids", &ids_), std::pair("dump", &dump_)}) {
      const auto path = arguments.text(flag);
      if (!path) continue;
      require_other_than(dataset, *path);
      file->emplace(*path);
    }
  }

  void step(const Batch& batch) {
    if (ids_) {
      const std::string line = fmt::format("{}\n", fmt::join(batch.ids(), " "));
      ids_->write(std::as_bytes(std::span(line)));
    }
    if (dump_) {
      const Tensor data = batch["data"];
      dump_->write({static_cast<const std::byte*>(data.data()), data.size_bytes()});
    }
    std::this_thread::sleep_for(step_);
  }

  void finish() {
    if (ids_) ids_->close();
    if (dump_) dump_->close();
  }

 private:
  std::chrono::duration<double> step_;
  std::optional<OutputFile> ids_;
  std::optional<OutputFile> dump_;
};

ReadResult::Epoch run_epoch(Engine& engine, std::uint64_t number, StandInTrainer& trainer) {
  const std::string task = fmt::format("epoch {}", number);
  const std::uint64_t batches = engine.job().epoch_shape().batches;
  const auto tier_seconds = [&] {
    return engine.job().medium().traffic().value_or(Medium::Traffic{}).busy_seconds;
  };
  const double tier_seconds_before = tier_seconds();
  const std::uint64_t ticket = engine.start_epoch(number);
  std::uint64_t done = 0;
  while (const std::optional<Batch> batch = engine.next(ticket)) {
    trainer.step(*batch);
    engine.job().notes().progress(task, ++done, batches);
  }
  return {engine.stats(), engine.work(), tier_seconds() - tier_seconds_before};
}

void run_read(const Arguments& arguments) {
  Options options = arguments.loader_options();
  const std::uint64_t epochs = arguments.count("epochs").value_or(1);
  const double step_seconds = arguments.seconds("step-ms").value_or(0);
  const std::optional<double> stated_rate = arguments.rate("disk-rate");
  if (epochs == 0) throw OptionError("epochs: 0 is out of range; use 1 or more");
  if (arguments.has("dump")) {
    if (options.device != "cpu") throw OptionError("dump: it needs `device` to be cpu");
    options.raw = true;
  }

  const auto terminal = std::make_shared<Terminal>();
  const auto start = Clock::now();
  Engine engine(arguments.operand(0), options, choose_parts(options, terminal), epochs);
  ReadResult result;
  result.open_seconds = seconds_since(start);
  StandInTrainer trainer(arguments, step_seconds, engine.job().dataset().format().files());
  for (std::uint64_t number = 0; number < epochs; ++number) {
    result.epochs.push_back(run_epoch(engine, number, trainer));
  }
  trainer.finish();
  terminal->clear();

  if (epochs > 1 && engine.plan().streamed_bytes > 0) {
    result.disk_rate_probed = !stated_rate;
    result.disk_rate =
        stated_rate
            ? *stated_rate
            : probe_sequential_rate(open_for_probing(arguments.operand(0), engine.job())->source());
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
      .flags = {{"epochs", "N", "epochs to run (default 1)"},
                kStepFlag,
                {"ids", "FILE", "write the ids delivered, one batch a line"},
                {"dump", "FILE", "write each delivered record's stored bytes, back to back"},
                kDiskRateFlag,
                kJsonFlag},
      .takes_loader_options = true,
      .run = run_read};
}

}  // namespace forebay::cli
