#include <thread>

#include "frontends/caffe/forebay_feed.hpp"
#include "tests/support/runs.hpp"

namespace forebay::test {
namespace {

using forebay_caffe::Feed;
using forebay_caffe::parse_settings;
using forebay_caffe::Settings;

TEST(CaffeSettingsTest, TakesPairsAsPeopleWriteThem) {
  const Settings expected{{"cache", "/a b,c"}, {"cache_size", "64G"}};
  for (const char* text :
       {"cache='/a b,c' cache_size=64G", " cache = \"/a b,c\",\r\n\tcache_size= 64G, "}) {
    EXPECT_EQ(parse_settings(text), expected) << text;
  }
  EXPECT_THAT(parse_settings(" "), IsEmpty());
  EXPECT_EQ(parse_settings("cache=/x=y database=''"),
            (Settings{{"cache", "/x=y"}, {"database", ""}}));
}

TEST(CaffeSettingsTest, NamesThePlaceOfAMistake) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"seed=1 cache", "character 8: 'cache' is not followed by ="},
      {"{'seed': 1}", "character 1: "},
      {"=1", "character 1: "},
      {"cache= seed=1", "'cache' has no value"},
      {"cache=", "'cache' has no value"},
      {"cache='/a", "character 7: this quote is not closed"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(message_of<std::runtime_error>([&given = text] { parse_settings(given); }),
                HasSubstr(message));
  }
}

class CaffeFeedTest : public EngineTest {
 protected:
  CaffeFeedTest() { write(random_datums(25, 100)); }

  std::shared_ptr<Feed> join(unsigned rank, const std::string& group = "net") {
    const Settings settings{
        {"cache", options_.cache}, {"order", "stored"}, {"raw", "true"}, {"batch_size", "6"}};
    return Feed::join({dataset_, settings, rank, 3, group, 10});
  }

  void expect_turns(Feed& feed, unsigned rank, std::size_t count) const {
    for (std::size_t turn = 0; turn < count; ++turn) {
      const Feed::Record record = feed.take(rank);
      ASSERT_EQ(std::string(static_cast<const char*>(record.data), record.size),
                truth_[(3 * turn + rank) % 25]);
    }
  }
};

TEST_F(CaffeFeedTest, RanksOfOneProcessShareALoaderAndTakeTurnsAcrossEpochs) {
  const auto first = join(0);
  EXPECT_EQ(first->peek(0).id, 0);
  expect_turns(*first, 0, 10);  // Its head start.
  const std::array others{join(1), join(2)};
  EXPECT_TRUE(others[0] == first && others[1] == first);
  const std::jthread second([&] { expect_turns(*others[0], 1, 100); });
  expect_turns(*others[1], 2, 100);
}

TEST_F(CaffeFeedTest, ARankThatComesLateOrAloneStillGetsItsTurns) {
  const auto first = join(0);
  expect_turns(*first, 0, 30);
  for (const auto& feed : {join(1), join(1), join(1, "")}) {
    EXPECT_NE(feed, first);
    expect_turns(*feed, 1, 30);
  }
}

}  // namespace
}  // namespace forebay::test
