#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cache/dax.hpp"
#include "cache/region.hpp"
#include "forebay/error.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/report.hpp"
#include "frontends/cli/machine/tier_offers.hpp"

namespace forebay::cli {
namespace {

using Kind = TierOffer::Kind;

const char* tier_of(Kind kind) {
  return kind == Kind::dax ? "dax" : kind == Kind::numa ? "numa" : "file";
}

struct Machine {
  Machine() : offers(find_tier_offers(notes)) {
    if (choose_io(Io::automatic, notes).queue_name == "io_uring") io_paths.emplace_back("uring");
    io_paths.emplace_back("pread");
    try {
      while (true) gpus.push_back(cuda_gpus()->open(static_cast<int>(gpus.size()))->name());
    } catch (const DeviceError& error) {
      why_no_gpu = error.what();
    }
    try {
      if (has(Kind::dax)) DaxMapping::require_library();
    } catch (const Error& error) {
      notes.note(fmt::format("for DAX: {}", error.what()));
    }
    if (has(Kind::numa) && !has_memkind()) notes.note("no memkind: NUMA memory is placed by mbind");
    if (::access("/dev/fuse", R_OK | W_OK) != 0)
      notes.note("`emulate-disk` needs access to /dev/fuse");
  }

  [[nodiscard]] bool has(Kind kind) const {
    return std::ranges::count(offers, kind, &TierOffer::kind) > 0;
  }

  // A cache on a disk that is no faster than the data's would only get in the way.
  [[nodiscard]] std::string flags() const {
    const auto best = std::ranges::find_if(offers, [](const TierOffer& offer) {
      return offer.is_ready && offer.kind != Kind::other_disk;
    });
    std::vector<std::string> parts;
    if (best != offers.end()) parts.push_back(best->flags);
    if (!gpus.empty()) parts.emplace_back("--device cuda");
    return fmt::to_string(fmt::join(parts, " "));
  }

  Notes notes;
  std::vector<TierOffer> offers;
  std::vector<std::string> io_paths;
  std::vector<std::string> gpus;
  std::string why_no_gpu;
};

void print_machine(const Machine& machine) {
  for (const TierOffer& offer : machine.offers) {
    print_row("tier", fmt::format("{}: {}, {} free; {}", tier_of(offer.kind), offer.place,
                                  format_size(offer.free_bytes), offer.description));
    print_row("", offer.flags);
  }
  if (!machine.has(Kind::dax) && !machine.has(Kind::numa)) {
    print_row("tier", "emulated: there is no NVRAM or CXL memory here; to see what it would give,");
    print_row("", "--tier emulated:optane --cache /dev/shm");
  }
  for (std::size_t number = 0; number < machine.gpus.size(); ++number)
    print_row("gpu", fmt::format("{}; --device cuda:{}", machine.gpus[number], number));
  if (machine.gpus.empty()) print_row("gpu", "none: " + machine.why_no_gpu);
  print_row("io", fmt::format("{}; the default, auto, takes {}", fmt::join(machine.io_paths, ", "),
                              machine.io_paths.front()));
  const std::string flags = machine.flags();
  print_row("set", flags.empty() ? "nothing: the defaults suit this machine" : flags);
  if (!machine.has(Kind::dax) && !machine.has(Kind::numa))
    print_row("", "a cache helps only if it is faster than the disk that the data is on");
  print_notes(machine.notes);
}

Json to_json(const Machine& machine) {
  Json tiers = Json::array();
  for (const TierOffer& offer : machine.offers) {
    tiers.push_back({{"tier", tier_of(offer.kind)},
                     {"place", offer.place},
                     {"free_bytes", offer.free_bytes},
                     {"description", offer.description},
                     {"flags", offer.flags}});
  }
  std::vector<std::string> notes = machine.notes.all();
  if (machine.gpus.empty()) notes.push_back(machine.why_no_gpu);
  return {{"tiers", tiers},
          {"gpus", machine.gpus},
          {"io", machine.io_paths},
          {"flags", machine.flags()},
          {"notes", notes}};
}

void run_doctor(const Arguments& arguments) {
  const Machine machine;
  arguments.has("json") ? print_json(to_json(machine)) : print_machine(machine);
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "List this machine's tiers, GPUs and I/O paths, and what to set.",
          .details = "It changes nothing. A cache helps only if it is faster than the data's disk.",
          .operands = {},
          .flags = {kJsonFlag},
          .takes_loader_options = false,
          .run = run_doctor};
}

}  // namespace forebay::cli
