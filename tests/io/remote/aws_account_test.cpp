#include "io/remote/aws_account.hpp"

#include "io/remote/s3_page.hpp"
#include "tests/io/remote/mock_store.hpp"

namespace forebay::test {
namespace {

using remote::AwsAccount;

TEST(SigV4, SignsTheExamplesInAmazonsManual) {
  const AwsAccount account{
      {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", ""}};
  const auto authorization = [&](const std::string& query) {
    return account.sign("https://examplebucket.s3.amazonaws.com/?" + query, 1369353600).back();
  };
  EXPECT_THAT(authorization("prefix=J&max-keys=2"),
              HasSubstr("=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
  EXPECT_THAT(authorization("lifecycle"),
              HasSubstr("=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
}

TEST(S3Address, PutsTheBucketInTheHostWhereThatWorks) {
  AwsAccount account{.region = "eu-west-1"};
  EXPECT_EQ(account.url_of("b", "a b/+é"), "https://b.s3.eu-west-1.amazonaws.com/a%20b/%2B%C3%A9");
  EXPECT_EQ(account.url_of("b", ""), "https://b.s3.eu-west-1.amazonaws.com/");
  EXPECT_EQ(account.url_of("b.c", "k"), "https://s3.eu-west-1.amazonaws.com/b.c/k");
  account.region = "cn-north-1";
  EXPECT_EQ(account.url_of("b", "k"), "https://b.s3.cn-north-1.amazonaws.com.cn/k");
  account.region = "eusc-de-east-1";
  EXPECT_EQ(account.url_of("b", "k"), "https://b.s3.eusc-de-east-1.amazonaws.eu/k");
  account.endpoint = "http://store:9000/base";
  EXPECT_EQ(account.url_of("b", ""), "http://store:9000/base/b");
  account.addressing_style = "virtual";
  EXPECT_EQ(account.url_of("b", "k"), "http://b.store:9000/base/k");
}

TEST(S3Xml, KeepsKeysExactAndRefusesACutListing) {
  const std::string folder = "s3://bucket";
  const auto names_in = [&](const std::string& xml) {
    remote::Reply reply;
    reply.status = 200;
    reply.body = xml;
    std::vector<std::string> names;
    for (const Store::Entry& entry : remote::S3Page(folder, reply).entries())
      names.push_back(entry.name);
    return names;
  };
  std::string xml = "<ListBucketResult xmlns='s3'>\n";
  for (const std::string key : {"&amp;lt;&#34;&#xE9;&#8364;&#x1F600;.", " ", "a\r\n"})
    xml += "<Contents><Key>" + key + "</Key><Size>1</Size></Contents>\n";
  EXPECT_THAT(names_in(xml + "</ListBucketResult>"), ElementsAre("&lt;\"é€😀.", " ", "a\r\n"));
  for (const std::string& bad : {xml, std::string("<html></html>")})
    EXPECT_THAT(message_of<DataError>([&] { names_in(bad); }), HasSubstr("is not a listing"));
}

TEST(PercentEncoding, RoundTripsEveryByteAndLeavesABarePercentSign) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(remote::percent_decoded(remote::percent_encoded(bytes)), bytes);
  EXPECT_EQ(remote::percent_decoded("%zz%41%4"), "%zzA%4");
  EXPECT_EQ(remote::percent_decoded(""), "");
}

class AwsProfiles : public AwsEnvironmentTest {
 protected:
  static std::string refusal() {
    std::string message = message_of<OptionError>(AwsAccount::from_environment);
    EXPECT_THAT(message, Not(HasSubstr(kSecretMark)));
    return message;
  }

  fs::path config_ = home_ / ".aws/config";
  fs::path credentials_ = home_ / ".aws/credentials";
};

TEST_F(AwsProfiles, AreReadAsPeopleSaveThem) {
  write_file(credentials_,
             "\xEF\xBB\xBF# mine\r\n[default]\r\naws_access_key_id=other\r\n\r\n[ my lab ] ; x\r\n"
             "  AWS_ACCESS_KEY_ID = id  # old\r\n  aws_secret_access_key\t=\ta/b+c#=\r\n");
  write_file(config_,
             "[profile  \"my lab\"]\ns3 =\n  addressing_style = virtual\n  region = no\n"
             "region = eu-north-1\naws_session_token = stale\nmax_attempts = 4\nca_bundle = ~/ca\n"
             "endpoint_url = http://all\nservices = lab\n"
             "[services lab]\nsqs =\n endpoint_url = http://no\ns3 =\n endpoint_url = http://s3/");
  set("AWS_PROFILE", "my lab");
  const AwsAccount account = AwsAccount::from_environment();
  EXPECT_EQ(account.keys.id, "id");
  EXPECT_EQ(account.keys.secret, "a/b+c#=");
  EXPECT_EQ(account.keys.token, "");
  EXPECT_EQ(account.region, "eu-north-1");
  EXPECT_EQ(account.endpoint, "http://s3");
  EXPECT_EQ(account.addressing_style, "virtual");
  EXPECT_EQ(account.http.attempts, 4);
  EXPECT_EQ(account.http.ca_bundle, home_ / "ca");
}

TEST_F(AwsProfiles, GiveWayToVariables) {
  write_file(home_ / "c", "[default]\nregion = a\nendpoint_url = http://a\n");
  write_file(home_ / "k", "[default]\naws_access_key_id = a\naws_secret_access_key = a\n");
  set("AWS_CONFIG_FILE", "~/c");
  set("AWS_SHARED_CREDENTIALS_FILE", (home_ / "k").c_str());
  const auto summary = [] {
    const AwsAccount account = AwsAccount::from_environment();
    return account.keys.id + ' ' + account.region + ' ' + account.endpoint;
  };
  EXPECT_EQ(summary(), "a a http://a");
  set("AWS_ACCESS_KEY_ID", "b\n");
  set("AWS_SECRET_ACCESS_KEY", "b");
  set("AWS_DEFAULT_REGION", "b");
  set("AWS_ENDPOINT_URL", "http://b");
  EXPECT_EQ(summary(), "b b http://b");
  set("AWS_NO_SIGN_REQUEST", "YES");
  set("AWS_REGION", "c");
  set("AWS_ENDPOINT_URL_S3", "http://c");
  EXPECT_EQ(summary(), " c http://c");
}

TEST_F(AwsProfiles, TakeKeysFromTheFirstSourceInAmazonsOrder) {
  const auto source = [] {
    const AwsAccount account = AwsAccount::from_environment();
    if (account.keys.id.empty() && account.fetch_keys) return account.keys_from;
    return account.fetch_instance_keys ? "instance" : account.keys.id;
  };
  const std::string keys = "[default]\naws_secret_access_key = a\naws_access_key_id = ";
  EXPECT_EQ(source(), "");
  set("AWS_EC2_METADATA_DISABLED", nullptr);
  EXPECT_EQ(source(), "instance");
  set("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/keys");
  EXPECT_EQ(source(), "the container's role");
  write_file(config_, keys + "configured");
  EXPECT_EQ(source(), "configured");
  write_file(config_, keys + "configured\ncredential_process = own");
  EXPECT_THAT(source(), HasSubstr("credential_process"));
  write_file(credentials_, keys + "saved");
  EXPECT_EQ(source(), "saved");
  set("AWS_WEB_IDENTITY_TOKEN_FILE", "/token");
  EXPECT_EQ(source(), "the web identity");
  for (const std::string name : {"role_arn", "sso_account_id"}) {
    write_file(config_, "[default]\n" + name + " = a");
    EXPECT_EQ(source(), "the AWS profile 'default'");
  }
  set("AWS_ACCESS_KEY_ID", "set");
  set("AWS_SECRET_ACCESS_KEY", "a");
  EXPECT_EQ(source(), "set");
  set("AWS_NO_SIGN_REQUEST", "1");
  EXPECT_EQ(source(), "");
}

TEST_F(AwsProfiles, ThatCannotWorkAreRefusedWithoutTheirSecrets) {
  write_file(config_, "[default]\naws_secret_access_key = HUSH\n");
  EXPECT_THAT(refusal(), HasSubstr("'default' has only half of a key"));
  write_file(config_, "[default]\nHUSH\n");
  EXPECT_THAT(refusal(), HasSubstr("config: line 2 is not"));
  write_file(config_, "[default]\naws_access_key_id = HUSH\rx\naws_secret_access_key = x\n");
  EXPECT_THAT(refusal(), HasSubstr("control character"));
  fs::remove(config_);

  for (const auto& [name, value] : {std::pair{"AWS_PROFILE", "absent"},
                                    {"AWS_REGION", "host.example/"},
                                    {"AWS_MAX_ATTEMPTS", "0"},
                                    {"AWS_REQUEST_PAYER", "me"},
                                    {"AWS_ENDPOINT_URL", "store:9000"},
                                    {"AWS_ENDPOINT_URL", "http://me:HUSH@store"}}) {
    set(name, value);
    EXPECT_THAT(refusal(), HasSubstr(name));
    set(name, nullptr);
  }
}

}  // namespace
}  // namespace forebay::test
