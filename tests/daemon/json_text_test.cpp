#include "frontends/json_text.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

namespace filprove::frontends {
namespace {

// Reads every value under the keys "a" to "c". Each must lie inside the text that holds it.
void read_all(const JsonText& value) {
  const std::string_view whole = value.text();
  std::vector<JsonText> parts;
  if (whole.starts_with('[')) {
    parts = value.list(100);
  } else if (whole.starts_with('{')) {
    const JsonObject object = value.object();
    for (const char* key : {"a", "b", "c"}) {
      if (const std::optional<JsonText> member = object.find(key)) parts.push_back(*member);
    }
  } else if (value.is_string()) {
    std::ignore = value.string();
  } else {
    std::ignore = value.integer();
  }
  for (const JsonText& part : parts) {
    ASSERT_GT(part.text().begin(), whole.begin());
    ASSERT_LT(part.text().end(), whole.end());
    read_all(part);
  }
}

bool is_read(std::string text) {
  try {
    read_all(JsonText::of(text, "text"));
    return true;
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::kInput) << text;
    return false;
  }
}

TEST(JsonText, AValueCannotTakeTheBracketOfTheOneAroundIt) {
  for (const char* text : {R"([[{"a":,1"b":2}],3])", R"([["a":1],2])", R"({"a":{"b":"c":1},"c":2})",
                           R"([[[1],2])", R"([[1,],2])"}) {
    EXPECT_FALSE(is_read(text)) << text;
  }
}

TEST(JsonText, AgreesWithAnotherParserOnMisplacedPunctuation) {
  constexpr std::string_view kMarks = "[]{},: ";
  std::mt19937 random(1);
  int valid = 0;
  for (int turn = 0; turn < 20000; ++turn) {
    std::vector<std::string> tokens;
    std::istringstream words(R"([ 1 , [ { "a" : 2 , "b" : [ 3 , "s" ] } ] , { "c" : { } } , 4 ])");
    for (std::string word; words >> word;) tokens.push_back(word);
    for (int changes = 1 + (turn % 3); changes > 0; --changes) {
      std::string& token = tokens[random() % tokens.size()];
      if (random() % 2 == 0) token.clear();
      token += kMarks[random() % kMarks.size()];
    }
    std::string text;
    for (const std::string& token : tokens) text += token;
    const bool expected = nlohmann::json::accept(text);
    valid += expected ? 1 : 0;
    ASSERT_EQ(is_read(text), expected) << text;
  }
  EXPECT_GT(valid, 100);
}

}  // namespace
}  // namespace filprove::frontends
