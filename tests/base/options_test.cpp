#include "base/options/table.hpp"
#include "tests/support/files.hpp"

namespace forebay::test {
namespace {

TEST(Sizes, SingleLettersAreBinaryAndTwoAreDecimal) {
  EXPECT_EQ(parse_size("0"), 0);
  EXPECT_EQ(parse_size("4096"), 4096);
  EXPECT_EQ(parse_size("80K"), 81920);
  EXPECT_EQ(parse_size("80kb"), 80000);
  EXPECT_EQ(parse_size("1.5 GiB"), 1610612736);
  EXPECT_EQ(parse_size("150MB"), 150'000'000);
  EXPECT_EQ(parse_size("4.1MB"), 4'100'000);
  EXPECT_EQ(parse_size("2T"), 2199023255552);
}

TEST(Sizes, MalformedOnesAreRefused) {
  for (const char* text :
       {"", "G", "-1", "1X", "1GG", "1,5G", "1e3", "nan", "inf", "99999999T", "0.5"}) {
    EXPECT_THROW(parse_size(text), OptionError) << text;
  }
}

TEST(Sizes, PrintedOnesReadBack) {
  std::mt19937_64 random(0);
  for (int i = 0; i < 1000; ++i) {
    const std::uint64_t bytes = random() % 5000 << random() % 30;
    EXPECT_EQ(parse_size(format_exact_size(bytes)), bytes);
    EXPECT_GE(parse_size(format_option_size(bytes)), bytes);
  }
  EXPECT_EQ(format_size(1536), "1.5 KiB");
}

TEST(Options, AreSetByNameWithDashesOrUnderscores) {
  Options options{.batch_size = 8, .cache = "/mnt/pmem0", .cache_size = "64G", .device = "cuda:0"};
  EXPECT_EQ(stated_cache_bytes(options), 64 * kGiB);
  options.set("cache_size", "1M");
  options.set("drop-last", "true");
  options.set("order", "stored");
  options.set("strategy", "sliding");
  options.set("seed", "18446744073709551615");
  EXPECT_EQ(stated_cache_bytes(options), kMiB);
  EXPECT_TRUE(options.drop_last);
  EXPECT_EQ(options.order, Order::stored);
  EXPECT_EQ(options.strategy, Strategy::sliding);
  EXPECT_EQ(options.seed, ~std::uint64_t{0});
}

TEST(Options, ARefusedValueChangesNothing) {
  Options options{.mean = {0.5F}};
  EXPECT_THROW(options.set("rank", "x"), OptionError);
  EXPECT_THROW(options.set("mean", "x"), OptionError);
  EXPECT_EQ(options.rank, std::nullopt);
  EXPECT_EQ(options.mean, std::vector{0.5F});
}

TEST(Options, ErrorsNameTheOptionAndTheChoices) {
  const auto error = [](const char* name, const char* value) {
    return message_of<OptionError>([&] {
      Options options{.block_size = "1M"};
      options.set(name, value);
      validate(options);
    });
  };
  EXPECT_EQ(error("order", "random"),
            "order: 'random' is not one of sub-dataset, stored, full, balanced, rolling");
  EXPECT_THAT(error("colour", "red"), HasSubstr("no option 'colour'"));
  EXPECT_THAT(error("batch-size", "0"), HasSubstr("batch-size: 0 is out of range"));
  EXPECT_THAT(error("batch-size", "-1"), HasSubstr("batch-size: '-1' is not a whole number"));
  EXPECT_THAT(error("repeat", "4294967297"), HasSubstr("repeat:"));
  EXPECT_THAT(error("block-size", "100"), HasSubstr("block-size:"));
  EXPECT_THAT(error("sub-dataset-size", "64K"), HasSubstr("sub-dataset-size:"));
  EXPECT_THAT(error("device", "gpu"), HasSubstr("cpu, cuda, cuda:N"));
  EXPECT_THAT(error("device", "cuda:x"), HasSubstr("device:"));
  EXPECT_THAT(error("tier", "tape"), HasSubstr("auto, dax, file"));
}

TEST(Options, ComeFromTheEnvironment) {
  ::setenv("FOREBAY_SUB_DATASET_SIZE", "3M", 1);
  EXPECT_EQ(Options::from_environment().sub_dataset_size.value_or(0).bytes, 3 * kMiB);
  ::setenv("FOREBAY_SUB_DATASET_SIZE", "much", 1);
  EXPECT_THAT(message_of<OptionError>(Options::from_environment),
              HasSubstr("FOREBAY_SUB_DATASET_SIZE: 'much'"));
  ::unsetenv("FOREBAY_SUB_DATASET_SIZE");
}

TEST(Options, AreAllInTheManual) {
  const std::string manual = read_file(FOREBAY_TESTS_DIRECTORY "/../docs/options.md") +
                             read_file(FOREBAY_TESTS_DIRECTORY "/../docs/images.md") +
                             read_file(FOREBAY_TESTS_DIRECTORY "/../docs/recipes.md");
  for (const OptionSpec& spec : option_table()) {
    EXPECT_TRUE(manual.find(std::string(spec.name) + "` |") != std::string::npos ||
                manual.find(std::string(spec.name) + "`, `") != std::string::npos ||
                manual.find("\n`" + std::string(spec.name) + "` ") != std::string::npos)
        << spec.name;
  }
}

TEST(OptionsTest, ACacheMayBeNamedFromHome) {
  ::setenv("HOME", "/home/me", 1);
  Options options;
  options.set("cache", "~/fast");
  EXPECT_EQ(options.cache, "/home/me/fast");
  options.set("cache", "~fast");
  EXPECT_EQ(options.cache, "~fast");
}

}  // namespace
}  // namespace forebay::test
