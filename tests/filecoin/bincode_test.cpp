// PoSt and SnapDeals requests that are unusual or wrong.
#include "filecoin/bincode.h"

#include "filecoin/proof_kind.h"
#include "math/sha256.h"
#include "samples.h"

namespace filprove::filecoin {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// Offsets in a PoSt entry of a small sector.
constexpr size_t kPathCount = 8 + 32 + 8;
constexpr size_t kFirstSibling = kPathCount + 8 + 4 + 64 + 16;

std::string sector_of(const std::string& entry) { return concat(BincodeReader(entry).integer()); }

TEST(Post, AnyChangedByteNamesTheSector) {
  const Request good = sample("wpost-2k");
  const std::string expected = "faulty sectors: " + sector_of(good.vanilla_proofs[1]) + ";";
  for (size_t at = 8; at < good.vanilla_proofs[1].size(); at += at < 700 ? 5 : 131) {
    ASSERT_THAT(refusal(good, [&](Request& r) { r.vanilla_proofs[1][at] ^= '\x81'; }),
                StartsWith(expected))
        << at;
  }
}

TEST(Post, ListsEveryFaultySector) {
  Request request = sample("wpost-2k");
  const std::string first = sector_of(request.vanilla_proofs[0]);
  const std::string second = sector_of(request.vanilla_proofs[1]);
  const auto both = StartsWith("faulty sectors: " + first + ", " + second + ";");
  request.vanilla_proofs[0][kFirstSibling] ^= 1;
  request.vanilla_proofs[1].pop_back();
  EXPECT_THAT(
      refusal(request),
      AllOf(both, HasSubstr(first + ": the Merkle path of challenge 0 does not reach its root"),
            HasSubstr(second + ": the vanilla proof is truncated")));
}

TEST(Post, SuspectsTheRequestWhenAllSectorsAnswerOtherChallenges) {
  const Request good = sample("wpost-2k");
  const auto suspects = [&](const char* type) {
    return AllOf(HasSubstr(concat("suspect its proof type (", type, ") or its randomness")),
                 HasSubstr(sector_of(good.vanilla_proofs[1]) + ": wrong challenge"),
                 testing::Not(HasSubstr("faulty")));
  };
  EXPECT_THAT(refusal(good, [](Request& r) { r.randomness[0] ^= 1; }), suspects("10"));
  EXPECT_THAT(refusal(good, [](Request& r) { r.registered_proof = 5; }), suspects("5"));
}

TEST(Post, TheSearchForFaultySectorsCanBeStopped) {
  struct Stopped : Work {
    void checkpoint() override { fail(Fault::kCancelled, "stopped"); }
  } work;
  Request request = sample("wpost-2k");
  request.vanilla_proofs[1].pop_back();
  EXPECT_THAT([&] { kPostKind.parse(request, work); },
              toy::FailsWith(Fault::kCancelled, "stopped"));
}

TEST(Post, RefusesALengthPrefixPastTheEnd) {
  EXPECT_THAT(
      refusal(sample("winning-2k"), [](Request& r) { r.vanilla_proofs[0][kPathCount + 7] = 1; }),
      HasSubstr("the length prefix at byte 48 announces 72057594037928002 Merkle paths"));
}

TEST(Post, RefusesWrongFields) {
  const Request good = sample("wpost-2k");
  const auto expect = [&](auto change, const char* cause) {
    EXPECT_THAT(refusal(good, change), HasSubstr(cause));
  };
  expect([](Request& r) { r.registered_proof = 0; }, "types 5 to 14");
  expect([](Request& r) { r.registered_proof = 15; }, "types 5 to 14");
  expect([](Request& r) { r.kind = Kind::kWinningPost; }, "types 0 to 4");
  expect([](Request& r) { r.sector_size = 4096; }, "is for 2KiB sectors");
  expect([](Request& r) { r.randomness.pop_back(); }, "31 bytes");
  expect([](Request& r) { r.randomness[31] = '\xff'; }, "not a field element");
  expect([](Request& r) { r.vanilla_proofs.clear(); }, "has 0 vanilla proofs");
  expect([](Request& r) { r.vanilla_proofs.resize(3); }, "1 to 2 sectors");
  expect([](Request& r) { r.vanilla_proofs[1].clear(); }, "vanilla proof 1 is truncated");
  expect([](Request& r) { r.vanilla_proofs[1] += "x"; }, "followed by 1 bytes");
  expect([](Request& r) { r.vanilla_proofs[1] = r.vanilla_proofs[0] + "x"; }, "two different");
}

TEST(Post, ProvesTheSetOfSectorsAndPadsWithTheLast) {
  Request request = sample("wpost-2k");
  const std::vector<Fr> full = parse(request)->public_inputs(0);
  std::swap(request.vanilla_proofs[0], request.vanilla_proofs[1]);
  EXPECT_EQ(parse(request)->public_inputs(0), full);

  std::vector<Fr> padded(full.begin() + 11, full.end());
  padded.insert(padded.end(), full.begin() + 11, full.end());
  request.vanilla_proofs[1] = request.vanilla_proofs[0];
  EXPECT_EQ(parse(request)->public_inputs(0), padded);
  request.vanilla_proofs.pop_back();
  EXPECT_EQ(parse(request)->public_inputs(0), padded);
  Work work;
  EXPECT_NO_THROW(check(*parse(request), work));
}

TEST(Post, OnlyTheOldTypesCountChallengesThroughPartitions) {
  Request request = sample("wpost-2k");
  request.partition_index = 3;
  EXPECT_EQ(refusal(request), "");

  // The last challenge of the second sector: (3 * 2 + 1) * 10 + 9.
  request.registered_proof = 5;
  const Bytes32 digest = Sha256()
                             .add(request.randomness)
                             .add(std::string_view(request.vanilla_proofs[1]).substr(0, 8))
                             .add_little_endian(uint64_t{79})
                             .finish();
  EXPECT_EQ(parse(request)->public_inputs(0).back(), Fr(digest[0] % 64));
  EXPECT_THAT(refusal(request), HasSubstr("wrong challenge"));
}

TEST(Snap, TakesTheSizeFromTheProofType) {
  EXPECT_EQ(refusal(sample("snap-2k"), [](Request& r) { r.sector_size = 0; }), "");
}

TEST(Snap, NamesWhatIsWrong) {
  const Request good = sample("snap-8m");
  const auto expect = [&](auto change, const char* cause) {
    EXPECT_THAT(refusal(good, change), HasSubstr(cause));
  };
  expect([](Request& r) { r.registered_proof = 5; }, "types 0 to 4");
  expect([](Request& r) { r.vanilla_proofs.pop_back(); }, "needs 4, one for each partition");
  expect([](Request& r) { r.comm_r_new.clear(); }, "comm_r_new has 0 bytes");
  expect([](Request& r) { r.comm_r_old[0] ^= 1; }, "comm_r_old is not the commitment");
  expect([](Request& r) { r.comm_r_new[0] ^= 1; }, "comm_r_new is not the commitment");
  expect([](Request& r) { r.comm_d_new[0] ^= 1; }, "comm_d_new is not the root");
  expect([](Request& r) { std::swap(r.vanilla_proofs[1], r.vanilla_proofs[2]); }, "order of their");
  expect([](Request& r) { r.vanilla_proofs[2].resize(9000); },
         "partition 2: the vanilla proof is truncated");
  expect([](Request& r) { r.vanilla_proofs[3][39] = 1; },
         "partition 3: the length prefix at byte 32");
  // The last sibling of the last path lies just before its index.
  expect([](Request& r) { *(r.vanilla_proofs[3].end() - 40) ^= 1; },
         "partition 3, challenge 9: the Merkle path of the new tree R does not reach its root");
}

}  // namespace
}  // namespace filprove::filecoin
