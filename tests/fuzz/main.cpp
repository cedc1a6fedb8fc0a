//   forebay_fuzz                            lists the targets
//   forebay_fuzz TARGET --seeds DIRECTORY   writes its first inputs
//   forebay_fuzz TARGET [LIBFUZZER'S ARGUMENTS]

#include <fmt/format.h>

#include <csignal>

#include "base/options/table.hpp"
#include "tests/fuzz/target.hpp"

namespace forebay::fuzz {
namespace {

constexpr std::string_view kSeparator = "<|>";
const Target* chosen = nullptr;

void run_input(std::string_view input) {
  std::string_view rest = input;
  Parts parts;
  for (std::size_t end = 0; (end = rest.find(kSeparator)) != std::string_view::npos;) {
    parts.emplace_back(rest.substr(0, end));
    rest.remove_prefix(end + kSeparator.size());
  }
  parts.emplace_back(rest);
  try {
    confined([&] { chosen->run(parts); });
  } catch (const Error& error) {
    expect(std::string_view(error.what()).size() < 16 * kKiB + input.size(),
           "a message floods the screen");
  }
}

void write_seeds(const fs::path& directory) {
  for (int number = 0; const Parts& seed : chosen->seeds()) {
    // One that is refused would leave most of its parser out of reach.
    chosen->run(seed);
    test::write_file(directory / fmt::format("seed-{}", number++),
                     fmt::to_string(fmt::join(seed, kSeparator)));
  }
}

// Returns whether there is fuzzing to do.
bool choose_target(std::span<char*> arguments) {
  static const std::array targets{kLmdb,    kLevelDb, kRecordIo, kTfRecord, kTar,   kHub,
                                  kFolders, kNpy,     kText,     kImages,   kCache, kSettings};
  if (arguments.empty()) {
    for (const Target& target : targets) fmt::print("{}\n", target.name);
    return false;
  }
  chosen = &find_named(targets, arguments[0]);
  if (arguments.size() != 3 || arguments[1] != std::string_view("--seeds")) return true;
  write_seeds(arguments[2]);
  return false;
}

}  // namespace

void expect(bool holds, const char* what) {
  if (holds) return;
  fmt::print(stderr, "finding: {}\n", what);
  std::abort();
}

}  // namespace forebay::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) try {
  if (!forebay::fuzz::choose_target(std::span(*arguments, *count).subspan(1))) std::exit(0);
  (*arguments)[1] = (*arguments)[0];
  ++*arguments;
  --*count;
  // So that `ulimit -St` ends a run in good order: libFuzzer's own limit is on wall time.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  return 0;
} catch (const forebay::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  forebay::fuzz::run_input({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
