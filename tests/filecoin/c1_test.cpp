// PoRep requests that are wrong, and input as people spell it.
#include "filecoin/porep/c1.h"

#include "filecoin/limits.h"
#include "filecoin/porep/base64.h"
#include "filecoin/spelling.h"
#include "samples.h"

namespace filprove::filecoin {
namespace {

using porep::C1;
using testing::HasSubstr;
using toy::FailsWith;

std::string replaced(const std::string& text, std::string_view from, std::string_view to,
                     size_t times = SIZE_MAX) {
  std::string result;
  size_t done = 0;
  for (size_t at = 0; times-- > 0 && (at = text.find(from, done)) != std::string::npos;) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  EXPECT_GT(done, 0) << from;
  return result.append(text, done);
}

std::string base64(std::string_view bytes) {
  std::string digits;
  porep::append_base64(digits, bytes);
  return digits;
}

class C1Test : public testing::Test {
 protected:
  [[nodiscard]] std::string refusal_of(std::string text) const {
    return refusal(good, [&](Request& request) { request.vanilla_proof = std::move(text); });
  }
  [[nodiscard]] std::string refusal_of_inner(const std::string& text) const {
    return refusal_of(porep::write_envelope(text, 0, kSectorSizes[0]));
  }
  [[nodiscard]] Request from_file(const std::string& contents) const {
    return porep_request(contents, good.miner_id, good.sector_number);
  }

  Request good = sample("porep-2k");
  std::string inner{porep::Envelope::read(good.vanilla_proof).inner};
};

TEST_F(C1Test, NamesWrongFieldsOfTheRequest) {
  EXPECT_THAT(refusal(good, [](Request& r) { r.miner_id = 1001; }),
              HasSubstr("wrong miner or sector: the C1's replica_id is not that of miner 1001"));
  EXPECT_THAT(refusal(good, [](Request& r) { r.sector_number = 0; }), HasSubstr("sector 0"));
  EXPECT_THAT(refusal(good, [](Request& r) { r.sector_size = 1; }), HasSubstr("2KiB sectors"));
  EXPECT_EQ(refusal(good, [](Request& r) { r.registered_proof = r.sector_size = 0; }), "");
  for (uint64_t type = 15; type < 20; ++type) {
    EXPECT_THAT(refusal(good, [&](Request& r) { r.registered_proof = type; }),
                HasSubstr("non-interactive PoRep, which is not supported"));
  }
}

TEST_F(C1Test, NamesTheChallengeAndTheTree) {
  const auto expect = [&](auto change, const std::string& cause) {
    C1 c1 = porep::read_c1(inner);
    change(c1, c1.openings[1]);
    EXPECT_THAT(refusal_of_inner(porep::write_c1(c1)),
                HasSubstr("partition 0, challenge " + cause));
  };
  const std::string path = "1: the Merkle path of tree ";
  expect([](C1&, auto& o) { o.data.siblings[5] = Fr(1); }, path + "D does not reach its root");
  expect([](C1&, auto& o) { o.replica.siblings[0] = Fr(1); }, path + "R does not reach");
  expect([](C1&, auto& o) { o.column.path.siblings[9] = Fr(1); }, path + "C does not reach");
  expect([](C1&, auto& o) { o.parents[2].path.root = Fr(1); }, path + "C for DRG parent 2 states");
  expect([](C1&, auto& o) { o.parents[13].labels[0] = Fr(1); },
         path + "C for expander parent 7 starts");
  expect([](C1&, auto& o) { o.parents[0].path.index ^= 1; }, "1: wrong challenge");
  expect([](C1&, auto& o) { o.column.labels[1] = Fr(1); }, "1: the label of node");
  expect([](C1& c1, auto&) { c1.seal.seed[0] ^= 1; }, "0: wrong challenge");
  expect([](C1& c1, auto&) { c1.seal.comm_r = Fr(1); }, "0: comm_r is not the hash");
}

TEST_F(C1Test, NamesThePlaceOfAMalformedValue) {
  const auto expect = [&](const char* from, const char* to, const char* cause) {
    EXPECT_THAT(refusal_of_inner(replaced(inner, from, to, 1)), HasSubstr(cause));
  };
  expect("V1_1", "V9", "unknown registered_proof 'StackedDrg2KiBV9'");
  expect("V1_1", "V1_2_Feat_NonInteractivePoRep", "non-interactive");
  expect("2KiBV1_1", "8MiBV1_1", "vanilla_proofs has no key StackedDrg8MiBV1");
  expect(R"("seed")", R"("sede")", "has no key seed");
  expect(R"("seed")", R"("seed":0,"seed")", "has the key seed twice");
  expect(R"("ticket":[)", R"("ticket":[1,)", "ticket has 33 items instead of 32");
  expect(R"("leaf":[)", R"("leaf":[-)", "comm_d_proofs.data.Single.leaf[0] is not a whole number");
  expect(R"("leaf":[)", R"("leaf":[999)", "but can be at most 255");
  expect(R"("index":)", R"("index":7)",
         "challenge 0: comm_d_proofs.data.Single.path.path[0].index");
  expect(R"("leaf":[)", R"("leaf":[,)", "partition 0, challenge 0 is not valid JSON");
  expect("[[{", "[[{},{", "StackedDrg2KiBV1[0] has 3 items instead of 2");

  C1 c1 = porep::read_c1(inner);
  c1.seal.seed = {};
  EXPECT_THAT(refusal_of_inner(porep::write_c1(c1)), HasSubstr("seed is all zeros"));
}

TEST_F(C1Test, RefusesEveryTruncation) {
  for (size_t size = 1; size < inner.size(); size += 1 + (size / 8)) {
    EXPECT_THAT(refusal_of_inner(inner.substr(0, size)), HasSubstr("truncated")) << size;
    EXPECT_THAT(refusal_of(good.vanilla_proof.substr(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST_F(C1Test, RefusesWhatIsNoEnvelope) {
  EXPECT_THAT(refusal_of(""), HasSubstr("is empty"));
  EXPECT_THAT(refusal_of("[]"), HasSubstr("not a JSON object"));
  EXPECT_THAT(refusal_of("{}}"), HasSubstr("closes nothing"));
  EXPECT_THAT(refusal_of("{}"), HasSubstr("neither"));
  EXPECT_THAT(refusal_of(R"({"Phase1Out":"e30=","vanilla_proofs":0})"), HasSubstr("both"));
  EXPECT_THAT(refusal_of(R"({"Phase1Out":"e3!="})"), HasSubstr("Phase1Out is not base64"));
  EXPECT_THAT(refusal_of(R"({"Phase1Out":"e=0=e30="})"), HasSubstr("Phase1Out is not base64"));
  EXPECT_THAT(refusal_of(std::string("\xff\xfe{\0}\0", 6)), HasSubstr("UTF-16"));
}

TEST_F(C1Test, RefusesInputPastEachLimit) {
  const auto with_extra = [&](const char* before, const std::string& value) {
    return refusal_of_inner(replaced(inner, before, R"("extra":)" + value + "," + before, 1));
  };
  const std::string deep = std::string(kMaxJsonDepth, '[') + std::string(kMaxJsonDepth, ']');
  const std::string wide =
      "[" + replaced(std::string(kMaxChallengeBytes / 2, 'x'), "x", "0,") + "0]";
  for (const char* place : {R"("seed")", R"("comm_d_proofs")"}) {
    EXPECT_EQ(with_extra(place, R"([[{"a":{"b":"}\"{"}}]])"), "");
    EXPECT_THAT(with_extra(place, deep), HasSubstr("depth limit of 32"));
    EXPECT_THAT(with_extra(place, wide), HasSubstr("past the limit of 1048576 bytes"));
  }
  const std::string file = replaced(inner, R"("c_x")", R"("extra":)" + wide + R"(,"c_x")", 1);
  EXPECT_THAT([&] { std::ignore = from_file(file); },
              FailsWith(Fault::kInput, "a proof in the C1 is past the limit"));
  EXPECT_THAT(refusal_of(std::string(100, '{')), HasSubstr("depth limit of 32"));
  EXPECT_THAT(refusal_of(std::string(kMaxC1Bytes + 1, ' ')), HasSubstr("limit of 268435456"));
}

TEST_F(C1Test, EverySpellingOfAFileGivesTheSameRequest) {
  const std::string bom = "\xef\xbb\xbf";
  const std::string indented = replaced(inner, ",", ",\r\n" + std::string(100, ' '));
  const auto envelope = [](const std::string& digits) {
    return R"({"Note": {"a": {"b": 1}}, "SectorSize": 2048, "Phase1Out": ")" + digits + "\"}\r\n";
  };
  const std::string padded = base64(inner + std::string(4 - (inner.size() % 3), ' '));
  for (const std::string& contents :
       {good.vanilla_proof, inner, bom + indented + "\r\n", bom + envelope(base64(indented)),
        envelope(replaced(padded, "=", "")), envelope(replaced(padded, "=", "\\u003d")),
        envelope(replaced(padded, "LDE", "L\\r\\nDE"))}) {
    EXPECT_TRUE(from_file(contents) == good) << contents.substr(0, 100);
  }
  EXPECT_EQ(refusal_of_inner(indented), "");

  const size_t tail = inner.rfind(R"(,"comm_r":)");
  const std::string reordered =
      "{" + inner.substr(tail + 1, inner.size() - tail - 2) + "," + inner.substr(1, tail - 1) + "}";
  EXPECT_EQ(parse(from_file(reordered))->public_inputs(0), parse(good)->public_inputs(0));
}

TEST_F(C1Test, AFileMayNameItsMinerAndSector) {
  for (const char* miner : {R"({"Miner":"f01000",)", R"({"Miner":1000,)"}) {
    const std::string contents = replaced(good.vanilla_proof, "{", miner, 1);
    EXPECT_TRUE(porep_request(contents, {}, {}) == good);
    EXPECT_THAT([&] { porep_request(contents, 7, {}); }, FailsWith(Fault::kInput, "Miner is 1000"));
    EXPECT_THAT([&] { porep_request(contents, {}, 0); }, FailsWith(Fault::kInput, "--sector is 0"));
  }
  EXPECT_THAT([&] { porep_request(inner, {}, 1); }, FailsWith(Fault::kUsage, "--miner"));
  EXPECT_THAT([&] { porep_request(inner, 1, {}); }, FailsWith(Fault::kUsage, "--sector"));
}

TEST(Base64, GivesTheVectorsOfRfc4648AndReadsLongTextsBack) {
  EXPECT_EQ(base64("foob") + base64("fooba") + base64("foobar"), "Zm9vYg==Zm9vYmE=Zm9vYmFy");
  toy::Random random(1);
  for (const size_t size : {0, 1, 2, 3, 196607, 196608, 196609, 500000}) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string digits = base64(bytes);
    std::string decoded(porep::most_decoded_bytes(digits.size()), '\0');
    decoded.resize(porep::decode_base64(digits, decoded.data()).value());
    EXPECT_TRUE(decoded == bytes) << size;
  }
}

TEST(Spelling, Miners) {
  for (const char* text : {"1000", "f01000", "t01000", " F01000\n"}) {
    EXPECT_EQ(parse_miner(text, "--miner"), 1000);
  }
  for (const char* text : {"", "f0", "f1000", "-1", "1e3", "1,000", "18446744073709551616"}) {
    EXPECT_THAT([&] { parse_miner(text, "--miner"); }, FailsWith(Fault::kUsage, "--miner")) << text;
  }
}

// The commitment to 32 GiB of zeros, as the network knows it; the sealed CID is from Python's
// base32.
TEST(Spelling, Commitments) {
  const std::string hex = "077e5fde35c50a9303a55009e3498a4ebedff39c42b710b730d8ec7ac7afa63e";
  const std::string data = "baga6ea4seaqao7s73y24kcutaosvacpdjgfe5pw76ooefnyqw4ynr3d2y6x2mpq";
  const std::string sealed = "bagboea4b5abcab36l7pdlriksmb2kuaj4neyutv637zzyqvxcc3tbwhmpld27jr6";
  const auto read = [](const std::string& text, Commitment kind = Commitment::kUnsealed) {
    return parse_commitment(text, kind, "--comm");
  };
  const std::string bytes = parse_hex32(hex, "");
  EXPECT_EQ(bytes.substr(0, 3), "\x07\x7e\x5f");
  EXPECT_EQ(read("0x" + hex), bytes);
  EXPECT_EQ(read(data), bytes);
  EXPECT_EQ(read(sealed, Commitment::kSealed), bytes);
  EXPECT_THAT([&] { read(sealed); }, FailsWith(Fault::kUsage, "other kind"));
  for (const std::string& text :
       {hex.substr(1), "g" + hex.substr(1), data + "a", data.substr(0, 63)}) {
    EXPECT_THAT([&] { read(text); }, FailsWith(Fault::kUsage, "neither")) << text;
  }
}

}  // namespace
}  // namespace filprove::filecoin
