#include "io/remote/http_client.hpp"
#include "tests/io/remote/mock_store.hpp"

namespace forebay::test {
namespace {

TEST(Urls, LoseTheirSecrets) {
  for (const auto& [given, shown] :
       std::map<std::string, std::string>{{"https://u:p@h:1/a?sig=x", "https://h:1/a"},
                                          {"https://token@h/a@b#c", "https://h/a@b"},
                                          {"https://me@lab:p@ss@h/a", "https://h/a"},
                                          {"https://u:p/s?s#@h/a", "https://h/a"},
                                          {"http://[::1]:80/a@b?c@d", "http://[::1]:80/a@b"},
                                          {"http://h:80?x", "http://h:80"},
                                          {"s3://id:12/34@b/k", "s3://b/k"},
                                          {"s3://b/a@b:c?#", "s3://b/a@b:c?#"},
                                          {"local:a@b?c", "local:a@b?c"}}) {
    EXPECT_EQ(without_secrets(given), shown);
  }
}

using Web = RemoteStoreTest;

TEST_F(Web, ReadsFilesThatBracesNameButCannotList) {
  std::string expected;
  for (int number = 0; number < 30; ++number)
    expected += padded(put("é d/" + std::to_string(number), number * 500));
  const std::string url = serve();
  EXPECT_TRUE(reads_as(url + "/é d/{0..29}", expected));
  EXPECT_EQ(find(url + "/%C3%A9%20d/1").files.source().size(), 500);
  EXPECT_THAT(failure_at(url + "/é d/{29..30}"), HasSubstr("30: cannot open it: No such file"));
  for (const char* path : {"", "/é d/", "/é d/*", "/é d/[0-9]"})
    EXPECT_THAT(failure_at(url + path), AllOf(HasSubstr("cannot list"), HasSubstr("braces")));
}

TEST_F(Web, SendsItsSecretsButNeverShowsThem) {
  const std::string first = put("0", 10);
  const std::string second = put("1", 10);
  serve({"--login=me:HUSH @", "--query=id=1&X-Amz-Signature=HUSH%2F"});
  const auto url = [&](const std::string& password, const std::string& rest) {
    return "http://me:" + password + '@' + mock_->host() + rest;
  };
  const FileSet files = find(url("HUSH%20%40", "/{0,1}?id=1&X-Amz-Signature=HUSH%2F")).files;
  EXPECT_EQ(read_pages(files.source()), padded(first) + padded(second));
  EXPECT_THAT((std::array{files.name(), files.path(1), files.source().name(),
                          files.source().identity().location, files.source().method()}),
              Not(Contains(HasSubstr(kSecretMark))));
  EXPECT_THAT(failure_at(url("HUSH", "/0")), HasSubstr("HTTP 401"));
  EXPECT_THAT(failure_at(url("HUSH%20%40", "/0?HUSH")), HasSubstr("has not expired"));
}

TEST_F(Web, KnowsAFileByItsQueryButNotByItsSignature) {
  put("a", 10);
  const std::string url = serve() + "/a?";
  const auto location = [&](const char* query) {
    return find(url + query).files.source().identity().location;
  };
  EXPECT_EQ(location("id=1&X-Amz-Signature=a"), location("id=1&X-Amz-Signature=b"));
  EXPECT_NE(location("id=1"), location("id=2"));
}

TEST_F(Web, TakesNoLoginToAnotherServer) {
  const std::string content = put("a", 10);
  const MockStore other(root_.path(), {});
  serve({"--login=me:HUSH", "--redirect=http://" + other.host()});
  EXPECT_TRUE(reads_as("http://me:HUSH@" + mock_->host() + "/a", content));
  EXPECT_EQ(other.count("no login"), 2);
  EXPECT_EQ(other.count("with login"), 0);

  EXPECT_THAT(failure_at(serve({"--redirect=/HUSH"}) + "/a"), HasSubstr("without end"));
  EXPECT_THAT(failure_at(serve({"--redirect=file://" + root_.path().string()}) + "/a"),
              HasSubstr("not HTTP or HTTPS"));
}

TEST_F(Web, RemembersARedirectUntilItsTargetExpires) {
  const std::string content = put("a", 100'000);
  const FileSet files = find(serve({"--link-uses=4"}) + "/a").files;
  for (std::size_t page = 1; page < 12; ++page)
    EXPECT_EQ(files.read(0, page * kPageBytes, 9), content.substr(page * kPageBytes, 9));
  EXPECT_EQ(mock_->count("GET /a "), 3);
  EXPECT_THAT(notes_.all(), IsEmpty());
}

TEST_F(Web, AsksNothingUntilTheTimeThatARateLimitNames) {
  put("a", 100'000);
  const FileSet files =
      find(serve({"--spare-probes", "--fault=429", "--retry-after=3600"}) + "/a").files;
  std::vector<std::byte> pages(2 * kPageBytes);
  const auto reader = files.source().open_reader();
  reader->submit(0, std::span(pages).first(kPageBytes), 0);
  while (notes_.all().empty()) ASSERT_THAT(reader->wait(), IsEmpty());
  EXPECT_THAT(notes_.all(), Contains(HasSubstr("waiting for 600 s, as the server asks")));
  reader->submit(kPageBytes, std::span(pages).last(kPageBytes), 1);
  for (int wait = 0; wait < 10; ++wait) EXPECT_THAT(reader->wait(), IsEmpty());
  EXPECT_EQ(mock_->count("GET"), 2);
}

TEST_F(Web, ChecksCertificates) {
  const std::string content = put("a", 100'000);
  const std::string pem = home_ / "server.pem";
  const Exit made =
      Process({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=mock",
               "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem})
          .wait();
  ASSERT_EQ(made.status, 0) << made.err;
  serve({"--certificate", pem});
  const std::string url = "https://" + mock_->host() + "/a";
  EXPECT_THAT(failure_at(url), HasSubstr("certificate is not trusted"));
  set("AWS_CA_BUNDLE", (home_ / "absent").c_str());
  EXPECT_THAT(failure_at(url), HasSubstr("cannot be loaded"));
  set("AWS_CA_BUNDLE", pem.c_str());
  EXPECT_TRUE(reads_as(url, content));

  const MockStore downgrading(root_.path(), {"--certificate", pem, "--redirect", serve()});
  EXPECT_THAT(failure_at("https://" + downgrading.host() + "/a"), HasSubstr("not HTTPS"));
}

TEST_F(Web, GivesNoWrongByteWhateverBecomesOfItsRanges) {
  const std::string content = put("a", 20'000);
  EXPECT_TRUE(reads_as(serve({"--quirk=short-ranges"}) + "/a", content));
  const FileSet misled = find(serve({"--quirk=wrong-ranges"}) + "/a").files;
  EXPECT_THAT(failure_of([&] { return misled.read(0, 9000, 1); }), HasSubstr("another range"));

  const std::string url = serve({"--quirk=ignore-ranges"});
  EXPECT_EQ(find(url + "/a").files.read(0, 9000, 5000), content.substr(9000, 5000));
  EXPECT_THAT(notes_.warnings(), ElementsAre(HasSubstr("ignores requests for ranges")));
  fs::resize_file(root_ / "a", 17 * kMiB);
  EXPECT_THAT(failure_at(url + "/a"), HasSubstr("ignores requests for ranges"));
}

TEST_F(Web, MakesDoWithoutAnEtag) {
  put("a", 10);
  const FileSet dated = find(serve({"--quirk=no-etags"}) + "/a").files;
  const std::string content = put("a", 10);
  EXPECT_THAT(failure_of([&] { return dated.read(0, 0, 1); }), HasSubstr("has changed"));

  const std::string url = serve({"--quirk=no-etags", "--quirk=no-dates", "--quirk=encoded"}) + "/a";
  EXPECT_TRUE(reads_as(url, content));
  EXPECT_NE(find(url).files.source().identity().version,
            find(url).files.source().identity().version);
  EXPECT_THAT(notes_.warnings(), ElementsAre(HasSubstr("Content-Encoding"), HasSubstr("no ETag")));
}

TEST_F(Web, GivesUpSoonOnAServerThatHasNeverReplied) {
  const std::string url = serve({"--fault=drop", "--fault=drop", "--fault=drop"});
  EXPECT_THAT(failure_at(url + "/a?HUSH"), HasSubstr("at attempt 3; check the address"));
}

TEST_F(Web, ReadsOnWithoutPollsAndCancelsWhatHangs) {
  const std::string content = put("a", 5000);
  const std::string url = serve({"--spare-probes", "--fault=503", "--fault=hang"});
  const FileSet files = find(url + "/a").files;
  std::vector<std::byte> pages(2 * kPageBytes);
  auto reader = files.source().open_reader();
  reader->submit(0, pages, 0);
  EXPECT_THAT(reader->poll(), IsEmpty());
  ASSERT_TRUE(mock_->wait_for("hanging"));
  EXPECT_THAT(reader->wait(), IsEmpty());
  reader.reset();
  EXPECT_TRUE(mock_->wait_for("hung up"));
  EXPECT_EQ(mock_->count("bytes=0-4999"), 2);
  EXPECT_EQ(files.read(0, 0, 5000), content);
}

TEST_F(Web, TriesAgainWhenAServerFallsSilent) {
  struct Verbatim final : remote::Service {
    std::string url_of(const remote::Get& get) const override { return get.path; }
    std::vector<std::string> credentials_for(const std::string&) override { return {}; }
    std::string remedy_for(const remote::Reply&) const override { return ""; }
  };
  const std::string content = put("a", 10);
  const std::string url = serve({"--fault=hang"});
  remote::HttpClient client(url, std::make_unique<Verbatim>(), {.timeout_seconds = 1}, notes_);
  EXPECT_EQ(client.get_all({{url + "/a"}}).at(0).body, content);
  EXPECT_THAT(notes_.all(), ElementsAre(HasSubstr("Timeout")));
}

}  // namespace
}  // namespace forebay::test
