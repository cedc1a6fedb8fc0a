#include <fmt/core.h>

#include "forebay/error.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/terminal.hpp"
#include "frontends/cli/loader/plan_report.hpp"
#include "io/local/local_store.hpp"
#include "io/probe.hpp"
#include "runtime/job/cache_room.hpp"
#include "runtime/ranks/ranks.hpp"
#include "runtime/recipe/trial.hpp"

namespace forebay::cli {
namespace {

// What the flags say of the hardware. It is read before anything slow, so that a mistake shows at
// once.
struct Stated {
  explicit Stated(const Arguments& arguments)
      : step_seconds(arguments.seconds("step-ms").value_or(0)),
        profile(disk_profile_from(arguments, "disk-")),
        has_profile(arguments.has("disk-profile")),
        has_rate(arguments.has("disk-rate")),
        has_seek(arguments.has("disk-seek-ms")),
        hosts(arguments.count("hosts")),
        shared_rate(arguments.rate("shared-rate")) {
    if (hosts == 0U) throw OptionError("hosts: 0 is out of range; use 1 or more");
  }

  // `source` is probed for what is not stated. Without one, the default profile fills in.
  void describe_disk(const Source* source, Prediction& prediction) const {
    const bool probes = source != nullptr && !has_profile;
    const std::string otherwise = probes ? "probed" : fmt::format("profile {}", profile.name);
    prediction.rate_origin = has_rate ? "stated" : otherwise;
    prediction.seek_origin = has_seek ? "stated" : otherwise;
    DiskSpeed& disk = prediction.disk;
    disk = {probes && !has_rate ? probe_sequential_rate(*source) : profile.mean_rate(),
            probes && !has_seek ? probe_seek_times(*source).queued_seconds : profile.seek_seconds,
            0, profile.latency_seconds, profile.metadata_seconds};

    const auto cap_rate = [&](double rate, const char* cause) {
      if (rate >= disk.rate) return;
      disk.rate = rate;
      prediction.rate_origin = cause;
    };
    if (profile.iops > 0) {
      disk.request_seconds = 1 / static_cast<double>(profile.iops);
      cap_rate(DiskProfile::kIoBytes / disk.request_seconds, "all that its IOPS allow");
    }
    if (shared_rate)
      cap_rate(*shared_rate / static_cast<double>(hosts.value_or(1)),
               "a host's share of --shared-rate");
  }

  double step_seconds;
  DiskProfile profile;
  bool has_profile;
  bool has_rate;
  bool has_seek;
  std::optional<std::uint64_t> hosts;
  std::optional<double> shared_rate;
};

DescribedData description_of(const Job& job) {
  const Index& index = job.dataset.index();
  const std::uint64_t record_bytes = divide_up(index.payload_bytes(), index.records());
  return {.records = index.records(),
          .record_bytes = std::max<std::uint64_t>(1, record_bytes),
          .framing_bytes =
              left_after(job.order.layout().source_bytes() / index.records(), record_bytes),
          .sorted_classes = job.dataset.survey().sorted_classes,
          .looks_shuffled = job.dataset.survey().looks_shuffled,
          .files = job.dataset.format().files().size()};
}

DescribedData share_of_one_host(DescribedData data, std::uint64_t hosts) {
  if (hosts > data.records)
    throw OptionError(fmt::format("hosts: there are only {} records; use no more", data.records));
  data.records = divide_up(data.records, hosts);
  data.files = divide_up(data.files, hosts);
  return data;
}

std::optional<DescribedData> described_data(const Arguments& arguments) {
  const std::optional<std::uint64_t> bytes = arguments.size("dataset-size");
  const std::optional<std::uint64_t> record_bytes = arguments.size("record-size");
  const bool is_named = arguments.has_operand(0);
  if (is_named && !bytes && !record_bytes) return std::nullopt;
  if (is_named || !bytes || !record_bytes) {
    throw OptionError(
        "name a DATASET, or else describe one with both --dataset-size and --record-size");
  }
  if (*record_bytes == 0 || *record_bytes > std::min(*bytes, 256 * kGiB))
    throw OptionError("record-size: it must be from 1 byte to --dataset-size, and 256G at most");
  return DescribedData{.records = *bytes / *record_bytes,
                       .record_bytes = *record_bytes,
                       .files = arguments.count("files").value_or(1)};
}

RecordSeconds time_images(const Job& job) {
  const BatchFormat& batches = job.batches;
  if (!batches.images && batches.records.shrunk() == nullptr) return {};
  double records = 0;
  RecordSeconds sum;
  const double start = thread_seconds();
  read_sample(job.dataset.index(), std::bind_front(&RecordForm::open, &batches.records),
              [&](Extent extent, Bytes record) {
                ++records;
                if (batches.images)
                  sum.decoding += seconds_to_decode(*batches.images, batches.records.decoder(),
                                                    {record, extent.offset});
              });
  if (batches.records.shrunk() != nullptr) sum.shrinking = thread_seconds() - start - sum.decoding;
  const std::uint32_t cpus = own_cpus(job.context.options);
  return {sum.decoding / records, sum.shrinking / records,
          std::min(cpus, job.context.options.threads.value_or(cpus))};
}

// A warm epoch's time with the same `dram` and no tier; 0 if that `dram` is too small.
double seconds_without_tier(const DescribedData& data, Options options, const DiskSpeed& disk,
                            double step_seconds, RecordSeconds images) {
  Notes heard;
  MutedNotes notes(heard);
  options.strategy = Strategy::none;
  try {
    return forecast_epoch(plan_described(data, options, notes), disk, std::nullopt, step_seconds,
                          images)
        .seconds;
  } catch (const Error&) {
    return 0;
  }
}

void run_plan(const Arguments& arguments) {
  const Options options = arguments.loader_options();
  const Stated stated(arguments);
  std::optional<DescribedData> data = described_data(arguments);
  const auto terminal = std::make_shared<Terminal>();
  const std::optional<TierSpeed> tier = tier_speed(options);
  const std::uint64_t hosts = stated.hosts.value_or(1);

  std::optional<Job> job;
  std::unique_ptr<Format> probed;
  if (!data) {
    job.emplace(opener_for(arguments.operand(0)), options, choose_platform(options, terminal),
                Job::Purpose::plan);
    probed = open_for_probing(arguments.operand(0), job->context);
    if (stated.hosts) data = description_of(*job);
  }
  Prediction prediction{
      .job = data ? nullptr : &*job,
      .described = data,
      .plan = data ? plan_described(share_of_one_host(*data, hosts), options, *terminal)
                   : plan_now(*job),
      .tier = tier,
      .hosts = hosts};
  if (!data) warn_of_single_reads(*job, prediction.plan.placement);
  terminal->clear();

  const std::uint64_t files = data ? data->files : job->dataset.format().files().size();
  prediction.listing_seconds =
      static_cast<double>(files) * stated.profile.metadata_seconds / LocalStore::kLookUpsAtOnce;
  stated.describe_disk(probed ? &probed->source().storage() : nullptr, prediction);
  if (job) prediction.images = time_images(*job);
  prediction.forecast = forecast_epoch(prediction.plan, prediction.disk, tier, stated.step_seconds,
                                       prediction.images);
  if (prediction.plan.placement.uses_tier()) {
    const DescribedData all = data ? *data : description_of(*job);
    const std::uint64_t ranks = prediction.plan.workload.options.world_size.value_or(1);
    prediction.seconds_without_tier =
        seconds_without_tier(share_of_one_host(all, std::min(hosts * ranks, all.records)), options,
                             prediction.disk, stated.step_seconds, prediction.images);
  }
  if (!probed && stated.has_rate && !stated.has_seek && !stated.has_profile)
    terminal->note("the disk is taken to seek like a hard disk; for an SSD, add --disk-seek-ms 0");
  arguments.has("json") ? print_prediction_json(prediction, *terminal)
                        : print_prediction(prediction, *terminal);
}

}  // namespace

Command plan_command() {
  return {
      .name = "plan",
      .summary = "Show what would go where, the predicted rate, and what to change.",
      .details =
          "It indexes the dataset and probes its disk, but fills and evicts nothing. It can also\n"
          "model data and hardware that are only described:\n"
          "  forebay plan --dataset-size 1PB --record-size 110KB --hosts 1000 --disk-profile hdd "
          "\\\n"
          "               --tier emulated:optane-x6 --cache-size 768G",
      .operands = {"[DATASET]"},
      .flags = {kStepFlag,
                {"disk-profile", "NAME", "take the disk to be as `emulate-disk --profile` has it"},
                kDiskRateFlag,
                {"disk-seek-ms", "MS", "the disk's time for a seek (default: probed)"},
                {"disk-inner-rate", "SIZE", "its rate at its end, if that is less"},
                {"disk-iops", "N", "its most reads of up to 256K in a second"},
                {"disk-latency-ms", "MS", "the delay of each of its reads"},
                {"disk-metadata-ms", "MS", "the delay of each look-up and open"},
                {"dataset-size", "SIZE", "the size of a dataset that is only described"},
                {"record-size", "SIZE", "the size of its records"},
                {"files", "N", "the number of its files (default 1)"},
                {"hosts", "N",
                 "split the data over N hosts, each with this disk and these budgets"},
                {"shared-rate", "SIZE", "the most bytes a second that all hosts can read together"},
                kJsonFlag},
      .takes_loader_options = true,
      .run = run_plan};
}

}  // namespace forebay::cli
