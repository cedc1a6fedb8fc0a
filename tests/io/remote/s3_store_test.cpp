#include "io/sequential_reader.hpp"
#include "tests/io/remote/mock_store.hpp"

namespace forebay::test {
namespace {

class S3 : public RemoteStoreTest {
 protected:
  S3() {
    set("AWS_ACCESS_KEY_ID", "HUSHID");
    set("AWS_SECRET_ACCESS_KEY", "HUSH/key");
  }

  void serve_signed(std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), "--keys=HUSHID:HUSH/key");
    serve(std::move(flags));
  }

  std::vector<std::string> names_at(const std::string& url) {
    const FileSet files = find(url).files;
    std::vector<std::string> names;
    names.reserve(files.size());
    for (std::size_t file = 0; file < files.size(); ++file)
      names.emplace_back(files.relative_name(file));
    return names;
  }
};

TEST_F(S3, ReadsAFolderOfAwkwardKeysPageByPage) {
  const std::vector<std::pair<std::string, std::size_t>> objects{
      {"%41", 1},       {"a b", 4095},        {"a+b", 0}, {"b/<&>'\"", 4096},
      {"b/c/é😀", 4097}, {"b.b?#", 9'000'000}, {"z=~", 0}};
  std::vector<std::string> names;
  std::string expected;
  for (const auto& [name, size] : objects) {
    names.push_back(name);
    expected += padded(put("bucket/s & t/" + name, size));
  }
  put("bucket/s & t2", 1);
  for (const std::string quirk : {"weak-etags", "xml-keys"}) {
    serve_signed({"--page=2", "--quirk", quirk});
    EXPECT_EQ(names_at("s3://bucket/s & t"), names);
    EXPECT_TRUE(reads_as("s3://bucket/s & t/", expected));
    EXPECT_GT(mock_->count("continuation-token"), 0);
  }
  EXPECT_THAT(notes_.all(), IsEmpty());
}

TEST_F(S3, TellsObjectsFoldersAndNothingApart) {
  put("bucket/set/a", 10);
  put("bucket/empty", 0);
  serve_signed();
  std::vector<std::string> paths;
  for (const char* key : {"", "/", "/set", "/set/", "/set/a", "/empty", "/se", "/set/a/"})
    paths.push_back(std::string("s3://bucket") + key);
  std::vector<std::string> kinds;
  for (const auto& entry : open_remote_store(paths[0], notes_)->find(paths))
    kinds.push_back(!entry ? "-" : entry->is_folder ? "/" : std::to_string(entry->stamp.size));
  EXPECT_THAT(kinds, ElementsAre("/", "/", "/", "/", "10", "0", "-", "-"));

  // However an object is found, its cache must be the same.
  EXPECT_EQ(
      open_remote_store(paths[0], notes_)->list(std::span(paths).subspan(2, 1))[0].at(0).stamp,
      open_remote_store(paths[0], notes_)->find(paths).at(4)->stamp);
  EXPECT_THAT(failure_at("s3://other/a"), HasSubstr("NoSuchBucket"));
  EXPECT_THAT(failure_at("s3://{a,b}/a"), HasSubstr("no single bucket"));
  EXPECT_THAT(failure_at("s3://b--usw2-az1--x-s3/a"), HasSubstr("S3 Express"));
  EXPECT_THAT(failure_at("s3://id:HUSH/HUSH@bucket/a"), HasSubstr("s3://bucket/a: keys do not"));
}

TEST_F(S3, ExpandsPatternsAndNeedsNoListingForBraces) {
  for (const char* name : {"a-0.tar", "a-1.tar", "a-1.txt", "d/a-2.tar"})
    put(std::string("bucket/") + name, 10);
  serve_signed();
  EXPECT_THAT(names_at("s3://bucket/a-?.tar"), ElementsAre("a-0.tar", "a-1.tar"));
  EXPECT_THAT(names_at("s3://bucket/**/*.tar"), ElementsAre("a-0.tar", "a-1.tar", "d/a-2.tar"));

  serve_signed({"--quirk=no-listing"});
  EXPECT_THAT(names_at("s3://bucket/a-{1..0}.tar"), ElementsAre("a-1.tar", "a-0.tar"));
  EXPECT_THAT(failure_at("s3://bucket/a-{0..2}.tar"),
              HasSubstr("a-2.tar: cannot open it: HTTP 403"));
  EXPECT_THAT(failure_at("s3://bucket/*.tar"), HasSubstr("cannot list it: HTTP 403"));
}

TEST_F(S3, ListsTheFoldersOfAWalkSideBySideAndEachOnce) {
  std::vector<std::string> names;
  for (int folder = 10; folder < 50; ++folder) {
    // The second has more pages than are fetched ahead.
    for (int file = 0; file < (folder == 11 ? 10 : 2); ++file)
      names.push_back(std::to_string(folder) + '/' + std::to_string(file));
  }
  for (const std::string& name : names) put("bucket/" + name, 1);
  serve_signed({"--page=2"});
  EXPECT_EQ(names_at("s3://bucket"), names);
  EXPECT_EQ(mock_->count("prefix=49%2F "), 1);

  // One that is not wanted is not listed, and may be forbidden.
  serve_signed({"--forbid=prefix=12"});
  EXPECT_THAT(names_at("s3://bucket/1[03]/0"), ElementsAre("10/0", "13/0"));
  EXPECT_EQ(mock_->count("prefix=12"), 0);
  EXPECT_THAT(failure_at("s3://bucket"), HasSubstr("s3://bucket/12: cannot list it: HTTP 403"));
}

TEST_F(S3, RefusesAListingWithoutEnd) {
  for (const char* name : {"bucket/a", "bucket/b"}) put(name, 1);
  serve_signed({"--page=1", "--quirk=stuck-pages"});
  EXPECT_THAT(failure_at("s3://bucket"), HasSubstr("does not lead to the next page"));
}

TEST_F(S3, KeepsManyRangesUnderWayAndItsConnectionsOpen) {
  const std::string content = put("bucket/a", 20 * kMiB + 5);
  serve_signed({"--gather=20"});  // Ranges that were asked for in turn would never be answered.
  const FileSet files = find("s3://bucket/a").files;
  std::string read;
  SequentialReader(files.source(), kGiB).read(files.extent(0), [&](Bytes bytes) {
    read += as_text(bytes);
  });
  EXPECT_TRUE(read == content);

  const std::size_t connections = mock_->count("connection");
  for (std::size_t offset = 1; offset < content.size(); offset += 999'999)
    EXPECT_EQ(files.read(0, offset, 50), content.substr(offset, 50));
  EXPECT_EQ(mock_->count("connection"), connections);
}

TEST_F(S3, NoticesAnObjectThatChangesMidRun) {
  put("bucket/a", 9000);
  put("bucket/b", 9000);
  serve_signed();
  const FileSet files = find("s3://bucket").files;
  const auto failure = [&] { return failure_of([&] { return files.read(1, 8500, 1); }); };
  EXPECT_EQ(find("s3://bucket/").files.source().identity().location,
            files.source().identity().location);
  EXPECT_EQ(find("s3://bucket").files.source().identity().version,
            files.source().identity().version);

  put("bucket/b", 9000);
  EXPECT_THAT(failure(), HasSubstr("s3://bucket/b: the object has changed"));
  EXPECT_NE(find("s3://bucket").files.source().identity().version,
            files.source().identity().version);
  put("bucket/b", 10);
  EXPECT_THAT(failure(), HasSubstr("has changed"));
  fs::remove(root_ / "bucket/b");
  EXPECT_THAT(failure(), HasSubstr("has been deleted"));
  EXPECT_EQ(files.read(0, 0, 9000), read_file(root_ / "bucket/a"));
}

TEST_F(S3, TriesAgainUpToTheLimit) {
  const std::string content = put("bucket/a", 100'000);
  serve_signed({"--fault=503", "--fault=cut"});
  EXPECT_TRUE(reads_as("s3://bucket", content));
  EXPECT_THAT(notes_.all(), Contains(HasSubstr("repeated after: HTTP 503")));

  set("AWS_MAX_ATTEMPTS", "2");
  serve_signed({"--spare-probes", "--fault=429", "--fault=500", "--fault=500"});
  EXPECT_THAT(failure_at("s3://bucket/a"),
              AllOf(HasSubstr("s3://bucket/a: cannot read at offset 0: HTTP 500"),
                    HasSubstr("at attempt 2")));
  EXPECT_EQ(mock_->count("bytes=0-99999"), 2);
}

TEST_F(S3, FollowsABucketToItsRegion) {
  const std::string content = put("bucket/a", 10);
  serve_signed({"--region=eu-west-3"});
  EXPECT_TRUE(reads_as("s3://bucket/a", content));
  EXPECT_THAT(notes_.all(), ElementsAre(HasSubstr("is in eu-west-3")));
  EXPECT_EQ(mock_->count("GET"), 3);
}

TEST_F(S3, ExplainsRefusalsWithoutRepeatingThem) {
  const std::string content = put("bucket/a", 10);
  serve_signed();
  set("AWS_SECRET_ACCESS_KEY", "HUSH/wrong");
  EXPECT_THAT(failure_at("s3://bucket/a"),
              AllOf(HasSubstr("SignatureDoesNotMatch"), HasSubstr("keys in the environment")));
  EXPECT_EQ(mock_->count("bytes=0-0"), 1);

  set("AWS_NO_SIGN_REQUEST", "1");
  EXPECT_THAT(failure_at("s3://bucket/a"), HasSubstr("the request was anonymous"));
  serve();
  EXPECT_TRUE(reads_as("s3://bucket/a", content));
  EXPECT_EQ(mock_->count("with login"), 0);
}

TEST_F(S3, PaysForRequestsOnlyIfTold) {
  const std::string content = put("bucket/a", 10);
  serve_signed({"--quirk=requester-pays"});
  EXPECT_THAT(failure_at("s3://bucket"), HasSubstr("set AWS_REQUEST_PAYER=requester"));
  set("AWS_REQUEST_PAYER", "requester");
  EXPECT_TRUE(reads_as("s3://bucket", content));
}

TEST_F(S3, TakesARenewedTokenFromTheProfile) {
  const std::string content = put("bucket/a", 10);
  serve({"--keys=id:key:HUSH-new"});
  set("AWS_ACCESS_KEY_ID", nullptr);
  set("AWS_SECRET_ACCESS_KEY", nullptr);
  const auto save = [&](const std::string& token) {
    write_file(
        home_ / ".aws/credentials",
        "[default]\naws_access_key_id=id\naws_secret_access_key=key\naws_session_token=" + token);
  };
  save("HUSH-old");
  const auto store = open_remote_store("s3://bucket", notes_);
  const auto read = [&] { return find_files("s3://bucket/a", store, notes_).files.read(0, 0, 10); };
  EXPECT_THAT(failure_of(read), HasSubstr("renew the keys in the AWS profile 'default'"));
  save("HUSH-new");
  set("AWS_PROFILE", "that of another dataset");
  EXPECT_EQ(read(), content);
}

}  // namespace
}  // namespace forebay::test
