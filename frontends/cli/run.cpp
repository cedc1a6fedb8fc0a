#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/options/table.hpp"
#include "base/plugin.hpp"
#include "base/url.hpp"
#include "forebay/error.hpp"
#include "formats/lmdb/lmdb.hpp"
#include "formats/registry/registry.hpp"
#include "frontends/cli/child.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/output_file.hpp"
#include "frontends/cli/common/report.hpp"
#include "frontends/cli/common/terminal.hpp"
#include "frontends/preload/protocol.hpp"
#include "frontends/preload/session.hpp"
#include "frontends/preload/settings.hpp"

namespace forebay::cli {
namespace {

namespace fs = std::filesystem;

void set_variable(const std::string& name, const std::string& value) {
  ::setenv(name.c_str(), value.c_str(), 1);
}

// Absolute, since the command may start others in other directories.
void export_data(const std::vector<std::string>& paths) {
  std::string list;
  for (const std::string& path : paths) {
    if (::access(path.c_str(), R_OK) != 0) {
      throw Error(
          fmt::format("{}: cannot open it: {}; check the path after --data and its permissions",
                      path, errno_text()));
    }
    if (!list.empty()) list += ':';
    for (const char letter : fs::absolute(path).string()) {
      if (letter == ':' || letter == '\\') list += '\\';
      list += letter;
    }
  }
  set_variable(preload::kDataVariable, list);
}

Options export_options(const Arguments& arguments) {
  // Parses the flags first, so that an error names the flag and not its variable.
  const Options stated = arguments.loader_options();
  for (const OptionSpec& spec : option_table()) {
    if (const auto value = arguments.text(std::string(spec.name)))
      set_variable(variable_name(spec.name), *value);
  }
  if (!stated.cache.empty()) set_variable(variable_name("cache"), fs::absolute(stated.cache));
  if (!stated.index.empty() && !is_url(stated.index.native()))
    set_variable(variable_name("index"), fs::absolute(stated.index));
  return preload::shim_options();
}

// The result must stay open while the command runs.
UniqueFd export_shim() {
  std::string path = fs::path(find_installed("../libforebay_preload.so")).lexically_normal();
  if (path.empty()) throw Error("cannot find libforebay_preload.so; install Forebay again");
  UniqueFd shim(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!shim)
    throw Error(fmt::format("cannot open {}: {}; install Forebay again", path, errno_text()));
  // LD_PRELOAD has no way to quote its separators.
  if (path.find_first_of(" :") != std::string::npos)
    path = fmt::format("/proc/{}/fd/{}", ::getpid(), shim.get());
  // After the others, since a sanitizer's runtime must come first.
  const char* const others = std::getenv("LD_PRELOAD");
  set_variable("LD_PRELOAD",
               others != nullptr && *others != '\0' ? fmt::format("{}:{}", others, path) : path);
  return shim;
}

// An order or a tier that cannot be had is refused now, not found missing after a day of training.
void check_options(const fs::path& first_path, const Options& options,
                   const preload::Session& session) {
  const auto notes = std::make_shared<Terminal>();
  if (preload::reorders(options)) {
    const Job job(
        [&](const Context& context) {
          return open_lmdb(preload::file_to_reorder(first_path), options.database, context.io,
                           *notes, LmdbEntries::samples, describe_foreign_file);
        },
        options, choose_platform(options, notes), Job::Purpose::serve);
    session.counters().disk_for_index += job.dataset.scanned_bytes();
  } else if (options.tier != "auto") {
    choose_platform(options, notes);
  }
  for (const std::string& text : notes->all()) session.add_note(text);
}

fs::path outside_data(const fs::path& output, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const fs::path way =
        fs::weakly_canonical(fs::absolute(output)).lexically_relative(fs::canonical(path));
    if (*way.begin() == "..") continue;
    throw OptionError(fmt::format("report: {} is in the dataset {}; name a file elsewhere",
                                  output.string(), path));
  }
  return output;
}

struct Outcome {
  Outcome(const preload::Session& session, const Options& options,
          const std::vector<std::string>& paths)
      : counters(session.counters()),
        served(counters.from_tier + counters.from_dram),
        bytes(served + counters.from_source),
        hits(left_after(served, counters.disk)),
        notes(session.notes()) {
    if (bytes == 0) {
      alarm = fmt::format(
          "NOTHING WAS INTERCEPTED: no read of a file under {} reached Forebay. Check the path, "
          "and that the program is linked dynamically, keeps its environment, and opens its data "
          "read-only",
          fmt::join(paths, ", "));
    } else if (preload::reorders(options) && counters.reordered_records == 0) {
      alarm = fmt::format(
          "NOTHING WAS REORDERED: no cursor swept {} from its first record. The program may look "
          "records up by key, or hide its copy of LMDB, as PyPI's py-lmdb does; Debian's and "
          "conda-forge's do not",
          paths.front());
    }
  }

  const ShimCounters& counters;
  std::uint64_t served;
  std::uint64_t bytes;
  std::uint64_t hits;
  std::vector<std::string> notes;
  std::string alarm;
};

void print_report(const Outcome& outcome, double seconds) {
  const ShimCounters& counters = outcome.counters;
  const auto row = [](std::string_view label, const std::string& text) {
    fmt::print(stderr, "forebay: {:<10}{}\n", label, text);
  };
  if (outcome.bytes > 0) {
    row("read",
        fmt::format("{} in {:.1f} s: {} from the cache, {} from DRAM, {} left to the source",
                    format_size(outcome.bytes), seconds, format_size(counters.from_tier),
                    format_size(counters.from_dram), format_size(counters.from_source)));
    row("fetched", fmt::format("{} from the source in blocks, {} of it into the cache",
                               format_size(counters.disk), format_size(counters.cache_written)));
    row("hits", fmt::format("{} ({}) needed no read", format_size(outcome.hits),
                            format_share(static_cast<double>(outcome.hits),
                                         static_cast<double>(outcome.bytes))));
  }
  if (counters.disk_for_index > 0)
    row("indexed", fmt::format("by reading {} more", format_size(counters.disk_for_index)));
  if (counters.reordered_records > 0)
    row("reordered", fmt::format("{} records", counters.reordered_records.load()));
  for (const std::string& note : outcome.notes) row("note", note);
  if (!outcome.alarm.empty()) fmt::print(stderr, "forebay: warning: {}\n", outcome.alarm);
}

Json to_json(const Outcome& outcome, double seconds) {
  const ShimCounters& counters = outcome.counters;
  std::vector<std::string> notes = outcome.notes;
  if (!outcome.alarm.empty()) notes.push_back(outcome.alarm);
  return {{"seconds", seconds},
          {"bytes", outcome.bytes},
          {"passed_bytes", counters.from_source.load()},
          {"disk_bytes", counters.disk.load()},
          {"index_disk_bytes", counters.disk_for_index.load()},
          {"hit_bytes", outcome.hits},
          {"cache_read_bytes", counters.from_tier.load()},
          {"cache_written_bytes", counters.cache_written.load()},
          {"reordered_records", counters.reordered_records.load()},
          {"notes", notes}};
}

void run_under_shim(const Arguments& arguments) {
  const std::vector<std::string> paths = arguments.all("data");
  if (paths.empty())
    throw OptionError("--data is missing; name the dataset that the command reads");
  const Options options = export_options(arguments);
  export_data(paths);
  const preload::Session session(wall_clock_ns());
  check_options(paths.front(), options, session);
  std::optional<OutputFile> report;
  if (const auto path = arguments.text("report")) report.emplace(outside_data(*path, paths));
  set_variable(preload::Session::kVariable, session.address());
  [[maybe_unused]] const UniqueFd shim = export_shim();

  const auto start = Clock::now();
  const int status = run_to_end(arguments.command_line());
  const double seconds = seconds_since(start);
  const Outcome outcome(session, options, paths);
  // The command could not be started, and the child has printed why.
  if (outcome.bytes == 0 && WIFEXITED(status) &&
      (WEXITSTATUS(status) == 126 || WEXITSTATUS(status) == 127))
    end_like(status);
  // The command's status is what matters to the caller, even if the report cannot be written.
  try {
    if (report) {
      const std::string text = to_text(to_json(outcome, seconds));
      report->write(std::as_bytes(std::span(text)));
      report->close();
    }
    print_report(outcome, seconds);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "forebay: %s\n", error.what());
  }
  end_like(status);
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .summary = "Run an unmodified program, with its reads of a dataset served by Forebay.",
      .details =
          "The program gets the same bytes in the same order, unless --order or --repeat is given: "
          "then\n"
          "cursors on the first --data, an LMDB, follow that order. Signals and the exit status "
          "are\n"
          "passed on, and a report goes to standard error.",
      .operands = {},
      .flags = {{"data", "PATH", "an LMDB, a file or a directory that it reads; may be repeated"},
                {"report", "FILE", "write the report there too, as JSON"}},
      .takes_loader_options = true,
      .run = run_under_shim,
      .takes_command_line = true};
}

}  // namespace forebay::cli
