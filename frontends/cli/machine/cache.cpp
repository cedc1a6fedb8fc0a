#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "base/options/table.hpp"
#include "base/url.hpp"
#include "cache/default_cache.hpp"
#include "frontends/cli/common/commands.hpp"
#include "frontends/cli/common/report.hpp"
#include "frontends/cli/common/terminal.hpp"
#include "runtime/dataset/cache_contents.hpp"

namespace forebay::cli {
namespace {

namespace fs = std::filesystem;

// "db" for "db/" and for "db/data.mdb".
std::string shortened(std::string_view name) {
  for (const std::string_view end : {"/data.mdb", "/"}) {
    if (name.size() > end.size() && name.ends_with(end)) name.remove_suffix(end.size());
  }
  return std::string(name);
}

std::string comparable(const std::string& name) {
  if (is_url(name)) return shortened(without_secrets(name));
  std::error_code unknown;
  return fs::weakly_canonical(fs::absolute(shortened(name), unknown), unknown);
}

// The cached files that a command applies to.
struct CacheSubject {
  CacheSubject(const Arguments& arguments, Check scrutiny) : as_json(arguments.has("json")) {
    Options options = Options::from_environment();
    if (const auto stated = arguments.text("cache")) options.set("cache", *stated);
    root = options.cache.empty() ? DefaultCache::find().root : options.cache;
    if (arguments.has_operand(1))
      of_dataset = fmt::format("of {} ", printable(arguments.operand(1)));
    if (!CacheDirectory::exists_under(root)) return;
    Terminal terminal;
    files = list_cache(cache.emplace(root, 0, CacheDirectory::Eviction::forbidden, notes), scrutiny,
                       terminal);
    terminal.clear();
    for (CachedFile& file : files) file.dataset = shortened(file.dataset);
    if (!arguments.has_operand(1)) return;
    const std::string wanted = comparable(arguments.operand(1));
    std::erase_if(files, [&](const CachedFile& file) {
      return file.dataset.empty() || comparable(file.dataset) != wanted;
    });
  }

  [[nodiscard]] std::uint64_t bytes() const {
    std::uint64_t sum = 0;
    for (const CachedFile& file : files) sum += file.listed.size_bytes;
    return sum;
  }

  [[nodiscard]] std::string place() const { return of_dataset + "under " + root.string(); }

  [[nodiscard]] Json to_json() const {
    Json list = Json::array();
    for (const CachedFile& file : files) {
      list.push_back({{"name", file.listed.name},
                      {"kind", file.kind},
                      {"dataset", file.dataset.empty() ? Json() : Json(file.dataset)},
                      {"bytes", file.listed.size_bytes},
                      {"blocks", file.blocks},
                      {"filled_blocks", file.filled_blocks},
                      {"last_used", file.listed.last_used.first},
                      {"in_use", file.listed.in_use},
                      {"damage", file.damage.empty() ? Json() : Json(file.damage)}});
    }
    return {{"cache", root.string()}, {"bytes", bytes()}, {"files", list}};
  }

  bool as_json;
  fs::path root;
  std::string of_dataset;
  Notes notes;
  std::optional<CacheDirectory> cache;
  std::vector<CachedFile> files;
};

std::string describe_content(const CachedFile& file) {
  if (!file.damage.empty()) return "damaged";
  if (file.kind == "blocks") return fmt::format("{}/{} blocks", file.filled_blocks, file.blocks);
  if (file.kind == "tmp") return "a job's own";
  return file.kind == "files" ? "listing" : file.kind;
}

void list_files(const Arguments& arguments) {
  const CacheSubject subject(arguments, Check::headers);
  if (subject.as_json) return print_json(subject.to_json());
  constexpr std::string_view kColumns = "{:<17} {:>10}  {:<18} {}\n";
  if (!subject.files.empty()) fmt::print(kColumns, "last used", "size", "holds", "dataset");
  for (const CachedFile& file : subject.files) {
    fmt::print(kColumns,
               file.listed.in_use
                   ? "in use"
                   : fmt::format("{:%Y-%m-%d %H:%M}", fmt::localtime(file.listed.last_used.first)),
               format_size(file.listed.size_bytes), describe_content(file),
               file.dataset.empty() ? "-" : printable(file.dataset));
  }
  fmt::print("{} in {} files {}\n", format_size(subject.bytes()), subject.files.size(),
             subject.place());
}

void verify_files(const Arguments& arguments) {
  const CacheSubject subject(arguments, Check::every_byte);
  if (subject.files.empty() && (!subject.cache || arguments.has_operand(1))) {
    throw Error(fmt::format(
        "there is nothing {} to verify; check the names with `forebay cache ls`", subject.place()));
  }
  std::size_t damaged = 0;
  for (const CachedFile& file : subject.files) {
    if (file.damage.empty()) continue;
    ++damaged;
    if (!subject.as_json)
      fmt::print("{}{}: {}\n", file.listed.name,
                 file.dataset.empty() ? "" : ", of " + printable(file.dataset), file.damage);
  }
  if (subject.as_json) print_json(subject.to_json());
  if (damaged > 0) {
    throw Error(
        fmt::format("{}: {} of its {} files are damaged; jobs use no damaged part and mend it as "
                    "they go, or run `forebay cache clear`; if it recurs, check the storage",
                    subject.root.string(), damaged, subject.files.size()));
  }
  if (!subject.as_json)
    fmt::print("all {} files {} are sound\n", subject.files.size(), subject.place());
}

void clear_files(const Arguments& arguments) {
  CacheSubject subject(arguments, Check::headers);
  const std::uint64_t before = subject.bytes();
  const std::size_t removed = std::erase_if(subject.files, [&](const CachedFile& file) {
    return subject.cache->remove_unless_used(file.listed.name);
  });
  if (subject.as_json) {
    Json report = subject.to_json();
    report["removed_bytes"] = before - subject.bytes();
    return print_json(report);
  }
  fmt::print("removed {} in {} files {}\n", format_size(before - subject.bytes()), removed,
             subject.place());
  if (!subject.files.empty())
    fmt::print("kept {} in {} files that jobs are using\n", format_size(subject.bytes()),
               subject.files.size());
}

void run_cache(const Arguments& arguments) {
  struct Action {
    std::string_view name;
    void (*run)(const Arguments&);
  };
  constexpr std::array<Action, 3> kActions{
      {{"ls", list_files}, {"verify", verify_files}, {"clear", clear_files}}};
  find_named(kActions, arguments.operand(0)).run(arguments);
}

}  // namespace

Command cache_command() {
  return {.name = "cache",
          .summary = "List, verify or clear what a cache holds.",
          .details =
              "`verify` reads every byte, and fails if any is damaged. `clear` removes only what "
              "Forebay\n"
              "made, and nothing that a job is using. With DATASET, each is about that one alone.",
          .operands = {"ls|verify|clear", "[DATASET]"},
          .flags = {{"cache", "DIR",
                     "the cache's directory (default $FOREBAY_CACHE, or ~/.cache/forebay)"},
                    kJsonFlag},
          .takes_loader_options = false,
          .run = run_cache};
}

}  // namespace forebay::cli
