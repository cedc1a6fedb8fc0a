#include "base/text.hpp"

#include <gtest/gtest.h>

#include "base/url.hpp"
#include "forebay/error.hpp"

namespace forebay::test {
namespace {

TEST(Text, WhatIsPrintableIsUtf8WithoutControls) {
  EXPECT_EQ(printable("a~ é\u00A0語😀"), "a~ é\u00A0語😀");
  EXPECT_EQ(printable("\x1B[2J\x7F\n"), "?[2J??");
  EXPECT_EQ(printable("\xC2\x9B[2J"), "?[2J");
  EXPECT_EQ(printable("caf\xE9 \x89 \xED\xA0\x80 \xE8\xAA"), "caf? ? ??? ??");
  EXPECT_STREQ(DataError("a\x1B[2J.npy: it is cut").what(), "a?[2J.npy: it is cut");
}

TEST(Text, LosesTheSecretsOfEachUrl) {
  EXPECT_EQ(redacted("'http://ann:a/b@c@host:80/x?key=1', and s3://id:key@bucket/a?b."),
            "'http://host:80/x', and s3://bucket/a?b.");
  EXPECT_EQ(redacted("no URL: a://, ://?x"), redacted(redacted("no URL: a://, ://?x")));
  EXPECT_STREQ(DataError("https://host/a?token=x: gone").what(), "https://host/a: gone");
  EXPECT_EQ(quote("https://ann:x@host/a"), "'https://host/a'");
}

}  // namespace
}  // namespace forebay::test
