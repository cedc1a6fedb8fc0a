#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/posix.hpp"
#include "base/units.hpp"
#include "tests/support/lmdb_fixture.hpp"
#include "tests/support/process.hpp"

namespace forebay::test {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

// As Docker's default profile does.
void block_io_uring() {
  std::array<sock_filter, 4> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{filter.size(), filter.data()};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
    ::_exit(99);
}

// Each case is a command line, and a part of the message that it must give.
void expect_refusals(int status, const std::vector<std::pair<Words, std::string>>& cases) {
  for (const auto& [words, message] : cases) {
    const Exit exit = run_forebay(words);
    EXPECT_EQ(exit.status, status) << message;
    EXPECT_THAT(exit.err, HasSubstr(message));
    EXPECT_EQ(exit.out, "");
  }
}

class CliTest : public ::testing::Test {
 protected:
  CliTest() {
    write_lmdb(dataset_, random_datums(1000, 3500));
    values_ = read_with_liblmdb(dataset_);
  }

  // With half of the dataset cached.
  [[nodiscard]] Words on_dataset(const std::string& command, const Words& more) const {
    Words words{command,        dataset_, "--cache",    cache_, "--cache-size=2M", "--dram", "1M",
                "--batch-size", "16",     "--strategy", "fixed"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  static Json json_of(const Exit& exit) {
    EXPECT_EQ(exit.status, 0) << exit.err;
    return Json::parse(exit.out);
  }

  // Runs two epochs, and checks the ids and the dump against liblmdb.
  Json read_checked(const std::function<void()>& prepare = {}) const {
    Json report =
        json_of(run_forebay(on_dataset("read", {"--epochs", "2", "--json", "--ids",
                                                directory_ / "ids", "--dump", directory_ / "dump"}),
                            prepare));
    const std::string ids = read_file(directory_ / "ids");
    EXPECT_EQ(std::count(ids.begin(), ids.end(), '\n'), 2 * 63);
    std::string expected;
    std::istringstream numbers(ids);
    for (std::size_t id = 0; numbers >> id;) expected += values_.at(id);
    EXPECT_EQ(expected.size(), 2000 * values_[0].size());
    EXPECT_TRUE(read_file(directory_ / "dump") == expected);
    return report;
  }

  TempDirectory directory_;
  fs::path dataset_ = directory_ / "train db";
  fs::path cache_ = directory_ / "cache";
  std::vector<std::string> values_;
};

TEST_F(CliTest, InfoDescribesTheDataset) {
  const Json info = json_of(run_forebay({"info", dataset_, "--json"}));
  EXPECT_EQ(info["format"], "lmdb");
  EXPECT_EQ(info["records"], 1000);
  EXPECT_EQ(info["bytes"], 1000 * values_[0].size());
  EXPECT_THAT(run_forebay({"info", dataset_}).out,
              AllOf(HasSubstr("data: uint8 1 x 1 x 3500"), HasSubstr("label: int64")));
}

TEST_F(CliTest, ReadDeliversLiblmdbsBytesAndReportsEachEpoch) {
  const Json report = read_checked();
  ASSERT_EQ(report["epochs"].size(), 2);
  const Json& warm = report["epochs"][1];
  EXPECT_EQ(warm["records"], 1000);
  EXPECT_EQ(warm["bytes"], 1000 * values_[0].size());
  EXPECT_EQ(warm["disk_bytes"], report["plan"]["streamed_bytes"]);
  EXPECT_EQ(warm["cache_written_bytes"], 0);
  EXPECT_GT(warm["cache_read_bytes"], 0);
  EXPECT_GE(warm["seconds"], warm["stall_seconds"]);
}

TEST_F(CliTest, TheCeilingComesFromTheStatedDiskRate) {
  const Json report = json_of(
      run_forebay(on_dataset("read", {"--epochs", "2", "--disk-rate", "10MB/s", "--json"})));
  EXPECT_DOUBLE_EQ(report["ceiling_share"].get<double>(),
                   (report["plan"]["file_bytes"].get<double>() - 2 * kMiB) / 1e7 /
                       report["epochs"][1]["seconds"].get<double>());
}

TEST_F(CliTest, TheReportSaysItInWords) {
  const Exit exit = run_forebay(on_dataset("read", {"--epochs", "2"}));
  for (const char* part : {"block-size ", "sub-dataset-size", "stalled", "hits", "tier written",
                           "of the ceiling", "bottleneck", "no DAX"}) {
    EXPECT_THAT(exit.out, HasSubstr(part));
  }
  EXPECT_EQ(exit.err, "");
}

TEST_F(CliTest, AProgressBarShowsOnATerminal) {
  const UniqueFd terminal(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK));
  ASSERT_EQ(::unlockpt(terminal.get()), 0);
  const UniqueFd screen(::open(::ptsname(terminal.get()), O_WRONLY | O_NOCTTY));
  ASSERT_EQ(run_forebay(on_dataset("read", {"--step-ms", "4"}),
                        [&] { ::dup2(screen.get(), STDERR_FILENO); })
                .status,
            0);
  std::array<char, 4096> shown{};
  ASSERT_GT(::read(terminal.get(), shown.data(), shown.size() - 1), 0);
  EXPECT_THAT(shown.data(), AllOf(HasSubstr("epoch 0 ["), HasSubstr("/63")));
}

TEST_F(CliTest, PlanPredictsFromTheDiskAndTheTrainerAndFillsNothing) {
  Words disk{"--disk-rate", "1MB", "--disk-seek-ms", "0", "--json"};
  const Json slow_disk = json_of(run_forebay(on_dataset("plan", disk)));
  EXPECT_NEAR(slow_disk["predicted_seconds"].get<double>(),
              slow_disk["plan"]["streamed_bytes"].get<double>() / 1e6, 1e-9);
  EXPECT_THAT(slow_disk["bottleneck"].get<std::string>(),
              HasSubstr("the disk: raise `cache-size`"));

  disk.insert(disk.end(), {"--step-ms", "1000"});
  const Json slow_trainer = json_of(run_forebay(on_dataset("plan", disk)));
  EXPECT_EQ(slow_trainer["predicted_seconds"], 63);
  EXPECT_THAT(slow_trainer["bottleneck"].get<std::string>(), HasSubstr("the trainer"));
  EXPECT_THAT(run_forebay(on_dataset("plan", {})).out, HasSubstr("(probed)"));
  EXPECT_THAT(files_under(cache_, ".blocks"), IsEmpty());
}

TEST_F(CliTest, FlagsOverrideVariables) {
  const auto set_variables = [] {
    ::setenv("FOREBAY_REPEAT", "3", 1);
    ::setenv("FOREBAY_DRAM", "1", 1);
  };
  EXPECT_EQ(
      json_of(run_forebay(on_dataset("read", {"--json"}), set_variables))["epochs"][0]["records"],
      3000);
}

TEST_F(CliTest, ThePreadPoolTakesOverWhereIoUringIsBlocked) {
  EXPECT_THAT(read_checked(block_io_uring)["notes"].dump(), HasSubstr("no io_uring"));
  const Exit insisting = run_forebay(on_dataset("read", {"--io", "uring"}), block_io_uring);
  EXPECT_EQ(insisting.status, 1);
  EXPECT_THAT(insisting.err, HasSubstr("set `io` to auto"));
}

TEST_F(CliTest, NeedsNoWriteAccessToTheSourceOrTheCache) {
  constexpr auto kWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  fs::create_directory(cache_);
  for (const fs::path& path : {cache_, dataset_ / "data.mdb", dataset_ / "lock.mdb"}) {
    fs::permissions(path, kWrite, fs::perm_options::remove);
  }
  // Root too must then obey permissions.
  const Json report = read_checked([] { ::prctl(PR_CAPBSET_DROP, 1 /* CAP_DAC_OVERRIDE */); });
  EXPECT_THAT(report["notes"].dump(),
              AllOf(HasSubstr("without a cache"), HasSubstr("Permission denied")));
}

TEST_F(CliTest, AfterKill9TheNextRunIsRightAndNothingIsLeft) {
  const auto first_block_is_sealed = [&] {
    return read_file(files_under(cache_, ".blocks").at(0)).substr(24, 8) != std::string(8, '\0');
  };
  for (const std::string strategy : {"sliding", "fixed"}) {
    fs::remove(directory_ / "progress");
    Process job(forebay_command(on_dataset("read", {"--strategy", strategy, "--epochs", "1000000",
                                                    "--ids", directory_ / "progress"})));
    ASSERT_TRUE(
        job.wait_until([&] { return read_file(directory_ / "progress").size() > 100'000; }));
    ASSERT_TRUE(strategy == "sliding" || job.wait_until(first_block_is_sealed));
    job.signal(SIGKILL);
    EXPECT_EQ(job.wait().status, 128 + SIGKILL);
  }
  EXPECT_GT(read_checked()["epochs"][0]["hit_bytes"], 0);
  EXPECT_THAT(files_under(cache_, ".tmp"), IsEmpty());
}

TEST_F(CliTest, BadUsageExitsWith2) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{}, "Usage"},
      {{"fetch"}, "no command 'fetch'"},
      {{"read"}, "DATASET is missing"},
      {{"read", dataset_, "extra"}, "'extra' is one argument too many"},
      {{"raed"}, "did you mean read?"},
      {{"read", dataset_, "--epoch", "2"}, "did you mean --epochs?"},
      {{"read", dataset_, "--batch_size=2"}, "did you mean --batch-size?"},
      {{"read", dataset_, "--epochs"}, "--epochs"},
      {{"read", dataset_, "--epochs", "0"}, "epochs: 0"},
      {{"read", dataset_, "--dram", "lots"}, "dram: 'lots' is not a size"},
      {{"read", dataset_, "--step-ms=-1"}, "step-ms"},
      {{"read", dataset_, "--disk-rate", "150"}, "give a unit"},
      {{"read", dataset_, "--dram", "10K"}, "set `dram` to at least"},
      {{"read", dataset_, "--dump", dataset_ / "data.mdb"}, "is the dataset itself"}};
  expect_refusals(2, cases);
}

TEST_F(CliTest, FailuresExitWith1) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"info", directory_ / "absent"}, "absent: cannot open it"},
      {{"read", dataset_, "--device", "cuda:999"}, "cuda:999"},
      {{"plan", dataset_, "--tier", "dax"}, "not on a DAX file system"},
      {{"read", dataset_, "--dump", "/dev/full"}, "No space left"},
      {{"emulate-disk", dataset_, directory_.path()}, "not empty"}};
  expect_refusals(1, cases);
}

TEST(CliErrors, NeverShowTheSecretsOfAUrl) {
  const std::string url = "HTTP://user:secret@127.0.0.1:1/a?sig=secret";
  for (const Words& words : std::vector<Words>{{url},
                                               {"info", "a", url},
                                               {"info", ' ' + url},
                                               {"info", 'x' + url},
                                               {"info", "a", "--seed=" + url},
                                               {"run", "--data", url, "--", "true"}}) {
    EXPECT_THAT(run_forebay(words).err,
                AllOf(HasSubstr("127.0.0.1:1/a"), Not(HasSubstr("secret"))));
  }
}

TEST(CliHelp, DescribesEveryCommand) {
  for (const std::string command : {"info", "plan", "read", "emulate-disk"}) {
    EXPECT_THAT(run_forebay({"--help"}).out, HasSubstr("  " + command + " "));
    const Exit exit = run_forebay({command, "--help"});
    EXPECT_EQ(exit.status, 0);
    EXPECT_THAT(exit.out, AllOf(HasSubstr("Usage: forebay " + command), HasSubstr("--json")));
  }
}

}  // namespace
}  // namespace forebay::test
