#include "tests/support/format_files.hpp"
#include "tests/support/records.hpp"

namespace forebay::test {
namespace {

class Tar : public FormatTest {
 protected:
  // It takes 2,048 bytes.
  static std::string sample(const std::string& key) {
    return tar_member(key + ".jpg", "image " + key) + tar_member(key + ".cls", "7");
  }
  fs::path archive(const std::string& members) { return put("a.tar", members + kTarEnd); }
};

TEST_F(Tar, GroupsNeighboursByTheirKey) {
  const auto records =
      records_of(archive(tar_member("a.b/", "", '5') + tar_member("a.b/1.Seg.PNG", "mask") +
                         tar_member("a.b/._1.cls", "from macOS") +
                         tar_member("a.b/1.cls", "-12\n") + tar_member("README", "no key") +
                         tar_member("__meta__/x.json", "{}") + tar_member("a.b/2.cls", "3")));
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[0].size(), 2);
  EXPECT_EQ(records[0].at("seg.png").bytes, "mask");
  EXPECT_THAT(records[0].at("cls").as<std::int64_t>(), ElementsAre(-12));
  EXPECT_THAT(records[1].at("seg.png").bytes, IsEmpty());
  EXPECT_THAT(notes_->all(), Contains(HasSubstr("3 files in the archives are left out")));
}

TEST_F(Tar, NamesASampleThatLacksItsLabelOrItsImageOrSkipsIt) {
  for (const auto& [members, words] : std::map<std::string, std::string>{
           {tar_member("x.jpg", "image"), "it lacks its label, 'cls'"},
           {tar_member("x.cls", "1"), "it lacks its image, 'jpg'"},
           {tar_member("x.jpg", "image") + tar_member("x.cls", "unknown"),
            "'x.cls' is 'unknown'"}}) {
    archive(sample("a") + members + sample("b"));
    options_.on_error = OnError::fail;
    EXPECT_THAT(error_of(data_), AllOf(HasSubstr("record 1 at offset 2048"), HasSubstr(words)));
    options_.on_error = OnError::skip;
    EXPECT_THAT(labels_of(data_, "cls"), ElementsAre(7, 7));
  }
}

TEST_F(Tar, GivesImagesOfTwoKindsAsOneField) {
  archive(sample("a") + tar_member("b.png", "other") + tar_member("b.cls", "1"));
  EXPECT_THAT(values_of(data_, "jpg"), ElementsAre("image a", "other"));
}

TEST_F(Tar, OfClassFoldersHasLabelsAndNames) {
  std::string members;
  for (const char* name : {"./pets/dog/1.jpg", "./pets/README.md", "./pets/cat/1.jpg"})
    members += tar_member(name, "text");
  EXPECT_THAT(labels_of(archive(members)), ElementsAre(1, 0));
  options_.fields = "name";
  EXPECT_THAT(values_of(data_, "name"), ElementsAre("./pets/dog/1", "./pets/cat/1"));
}

TEST_F(Tar, NeverJoinsASampleAcrossShards) {
  put("0.tar", tar_member("x.jpg", "first") + kTarEnd);
  put("1.tar", tar_member("x.txt", "second") + kTarEnd + sample("y") + kTarEnd);
  EXPECT_THAT(payloads_of(data_), ElementsAre("first", "second", "image y7"));
}

TEST_F(Tar, RefusesWhatWouldLoseAMember) {
  EXPECT_THAT(error_of(archive(sample("a") + sample("b") + tar_member("b.JPG", "again"))),
              HasSubstr("a.tar: record 1 at offset 2048: it has the member 'b.JPG' twice"));
  EXPECT_THAT(error_of(archive(sample("a") + tar_member("b.jpg", "", '1'))),
              HasSubstr("--hard-dereference"));
}

TEST_F(Tar, NoticesACutAnywhere) {
  const std::string whole = sample("a") + sample("b") + sample("c");
  for (std::size_t size = 4096 + 256; size <= whole.size(); size += 256) {
    put("a.tar", whole.substr(0, size));
    options_.on_error = OnError::fail;
    EXPECT_THAT(error_of(data_), AllOf(HasSubstr("a.tar: record "), HasSubstr("cut short")))
        << size;
    options_.on_error = OnError::skip;
    EXPECT_THAT(payloads_of(data_), AllOf(Contains("image a7"), Not(Contains(HasSubstr("c")))));
  }
}

TEST_F(Tar, DeliversNoHalfSampleAroundADamagedHeader) {
  for (const std::uint64_t offset : {4096, 5120}) {
    flip_bit(archive(sample("a") + sample("b") + sample("c") + sample("d")), offset);
    options_.on_error = OnError::fail;
    EXPECT_THAT(error_of(data_), HasSubstr("a member's header fails its checksum"));
    options_.on_error = OnError::skip;
    EXPECT_THAT(payloads_of(data_),
                AllOf(Contains("image a7"), Contains("image d7"),
                      ::testing::Each(::testing::MatchesRegex("image [abd]7"))));
  }
}

TEST_F(Tar, ComesOutTheSameEveryWayAndSurvivesAnyDamage) {
  std::string members;
  for (int i = 0; i < 50; ++i) members += sample(std::to_string(i));
  expect_same_every_way(archive(members));
  expect_to_survive_damage(archive(tar_member("", "14 path=x.txt\n", 'x') + sample("a") +
                                   tar_member("", "long.png", 'L') + sample("b")),
                           100);
}

TEST_F(Tar, TellsLostDataFromTheZerosThatEndAnArchive) {
  std::string padded = sample("a") + sample("b");
  padded.resize(kMiB);
  EXPECT_THAT(payloads_of(put("a.tar", padded)), ElementsAre("image a7", "image b7"));
  padded.resize(5 * kMiB);
  EXPECT_THAT(error_of(put("a.tar", padded)),
              HasSubstr("record 1 at offset 2048: 5238784 bytes of zeros follow it"));

  std::string holed = sample("a") + sample("b") + sample("c");
  holed.replace(3072, 512, 512, '\0');  // The header of "b.cls".
  options_.on_error = OnError::skip;
  EXPECT_THAT(payloads_of(archive(holed)), ElementsAre("image a7", "image c7"));
}

TEST_F(Tar, RefusesToGroupWhatWouldNotBeItsSamples) {
  for (const auto& [names, words] : std::map<std::vector<std::string>, std::string>{
           {{"a.jpg", "b.jpg", "a.txt", "b.txt"}, "--sort=name"},
           {{"cat.1.jpg", "cat.2.jpg", "cat.3.jpg", "dog.1.jpg"}, "ends at its first dot"},
           {{"1.jpg", "1_mask.png"}, "named like masks"},
           {{"train/1.jpg", "val/1.jpg"}, "split"}}) {
    std::string members;
    for (const std::string& name : names) members += tar_member(name, "7");
    archive(members);
    // The second time, from its index.
    for (int time = 0; time < 2; ++time) EXPECT_THAT(error_of(data_), HasSubstr(words));
  }
}

}  // namespace
}  // namespace forebay::test
