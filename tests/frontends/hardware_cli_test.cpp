// The commands that ask about hardware, real or described.

#include <nlohmann/json.hpp>

#include "tests/support/lmdb_fixture.hpp"
#include "tests/support/process.hpp"

namespace forebay::test {
namespace {

nlohmann::json answer_to(std::vector<std::string> words) {
  words.emplace_back("--json");
  const Exit exit = run_forebay(std::move(words));
  EXPECT_EQ(exit.status, 0) << exit.err;
  return nlohmann::json::parse(exit.out);
}

TEST(PlanCommand, ModelsAPetabyteOnAThousandHostsAndSaysThatItIsAModel) {
  std::vector<std::string> words{"plan",
                                 "--dataset-size=1PB",
                                 "--record-size=100KB",
                                 "--hosts=1000",
                                 "--cache-size=500GB",
                                 "--tier=emulated:cxl",
                                 "--disk-profile=gp3"};
  const auto own_disks = answer_to(words);
  EXPECT_NEAR(own_disks["predicted_rate"].get<double>(), 1000 * 2 * 131e6, 1e9);
  EXPECT_NEAR(own_disks["predicted_rate_without_tier"].get<double>(), 1000 * 131e6, 1e9);
  EXPECT_THAT(own_disks["basis"].get<std::string>(), HasSubstr("model of described"));
  EXPECT_THAT(run_forebay(words).out, HasSubstr("none was measured"));
  words.emplace_back("--shared-rate=10GB");
  EXPECT_NEAR(answer_to(words)["predicted_rate"].get<double>(), 2 * 10e9, 0.1e9);
}

TEST(PlanCommand, ReadsADisksFiguresAsTheEmulatedDiskDoes) {
  const auto rate_with = [](std::vector<std::string> words) {
    words.insert(words.begin(),
                 {"plan", "--dataset-size=10G", "--record-size=4K", "--strategy=none"});
    return answer_to(words)["predicted_rate"].get<double>();
  };
  EXPECT_EQ(rate_with({"--disk-profile=hdd", "--disk-rate=175MB"}),
            rate_with({"--disk-profile=hdd"}));
  EXPECT_NEAR(rate_with({"--disk-profile=gp3", "--block-size=8K"}), 3000 * 8192, 1e3);
  EXPECT_NEAR(rate_with({"--disk-profile=gp3", "--disk-iops=100"}), 100 * 262144, 1e3);
}

TEST(PlanCommand, TellsWhenSmallBlocksMakeTheDiskSeek) {
  const auto advice_with = [](const char* dram) {
    return answer_to({"plan", "--dataset-size=100G", "--record-size=4K", dram})["bottleneck"]
        .get<std::string>();
  };
  EXPECT_THAT(advice_with("--dram=24M"), HasSubstr("raise `dram`, since reads of"));
  EXPECT_THAT(advice_with("--dram=2G"), Not(HasSubstr("seek")));
}

TEST(PlanCommand, SplitsARealDatasetOverHosts) {
  const TempDirectory directory;
  write_lmdb(directory / "db", random_datums(400, 8'000));
  const auto bytes_with = [&](const char* hosts) {
    return answer_to({"plan", directory / "db", hosts})["plan"]["file_bytes"].get<double>();
  };
  EXPECT_NEAR(bytes_with("--hosts=4") / bytes_with("--seed=0"), 0.25, 0.02);
}

TEST(HardwareCommands, MistakesAreBadUsageAndNameTheRemedy) {
  const std::vector<std::pair<std::vector<std::string>, const char*>> mistakes{
      {{"plan"}, "name a DATASET, or else describe one"},
      {{"plan", "db", "--dataset-size=1T", "--record-size=1K"}, "name a DATASET, or else"},
      {{"plan", "--dataset-size=1K", "--record-size=0"}, "record-size: "},
      {{"plan", "db", "--hosts=0"}, "hosts: "},
      {{"plan", "--dataset-size=1M", "--record-size=1K", "--hosts=2000"}, "only 1024 records"},
      {{"plan", "db", "--disk-profile=ssd"}, "disk-profile: 'ssd' is not one of"},
      {{"emulate-disk", ".", "mount", "--profile=ssd"}, "hdd, gp3, nfs"},
      {{"read", "db", "--tier=file:1"}, "only numa and emulated"},
      {{"read", "db", "--tier=numa:x"}, "tier: 'x' is not a whole number"},
      {{"run", "--data=.", "--tier=emulated:ram", "--", "true"}, "tier: 'ram' is not one of"},
      {{"run", "--data=.", "--tier=emulated:power-cut=1M", "--", "true"}, "under the shim"}};
  for (const auto& [words, message] : mistakes) {
    const Exit exit = run_forebay(words);
    EXPECT_EQ(exit.status, 2);
    EXPECT_THAT(exit.err, HasSubstr(message));
  }
}

TEST(DoctorCommand, OffersFlagsThatParseAndFit) {
  const auto found = answer_to({"doctor"});
  EXPECT_THAT(found["io"].get<std::vector<std::string>>(), Contains("pread"));
  std::vector<std::string> places;
  for (const auto& tier : found["tiers"]) {
    places.push_back(tier["place"]);
    std::vector<std::string> words{"plan", "--dataset-size=1T", "--record-size=1M"};
    std::istringstream flags(tier["flags"].get<std::string>());
    words.insert(words.end(), std::istream_iterator<std::string>(flags), {});
    EXPECT_LE(answer_to(words)["plan"]["resident_bytes"], tier["free_bytes"]);
  }
  EXPECT_THAT(places, Contains("/dev/shm"));
  EXPECT_THAT(run_forebay({"doctor"}).out, AllOf(HasSubstr("\ngpu "), HasSubstr("\nset ")));
}

}  // namespace
}  // namespace forebay::test
