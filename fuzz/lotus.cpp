// What the Lotus worker reads: a call's parameters, the miner's answers, its API info, a call's
// file.
#include "frontends/lotus/call_file.h"
#include "frontends/lotus/messages.h"
#include "target.h"

namespace filprove::fuzz {

std::vector<std::string> seeds() {
  const std::string sector = R"([{"ID":{"Miner":1000,"Number":7},"ProofType":5},)";
  const std::string zeros(64, '0');
  const std::string cid = R"({"/":")" + zeros + R"("},)";
  const std::string challenges = R"(,1000,[{"SealProof":5,"SectorNumber":7,"SealedCID":)" + cid +
                                 R"("Challenge":[1,2],"Update":false}],)";
  const std::string randomness = '"' + std::string(43, 'A') + "=\"]";
  const std::string call = R"({"format":1,"task":"c2","miner":1000,"sector":7})";
  return {sector + R"("e30="])",
          sector + cid + cid + cid + R"(["AAAA"]])",
          "[10" + challenges + "0," + randomness,
          "[0" + challenges + randomness,
          R"([{"ID":"a","BaseURLs":["http://127.0.0.1:1/remote"]}])",
          R"({"a":[{"Miner":1000,"Number":7,"SectorFileType":6}],"b":null})",
          R"({"id":1,"method":"Filecoin.SealCommit2","params":)" + sector,
          "MINER_API_INFO=a.b.c:/ip6/::1/tcp/2345/http\n",
          call + '\n' + R"({"code":101,"message":"\u00e9"})"};
}

void try_input(std::string_view input) {
  using namespace frontends::lotus;
  std::string text(input);
  const auto json = frontends::JsonText::of(text, "params");
  for (const auto kind : {filecoin::Kind::kPorep, filecoin::Kind::kSnap}) {
    accepts(Fault::kInput, [&] { read_sealing(kind, json); });
  }
  for (const auto kind : {filecoin::Kind::kWindowPost, filecoin::Kind::kWinningPost}) {
    accepts(Fault::kInput, [&] { read_post(kind, json); });
  }
  accepts(Fault::kInput, [&] { read_storage_paths(json); });
  accepts(Fault::kInput, [&] { read_paths_in_use(json); });
  SealingHead::find(input);
  accepts(Fault::kInput, [&] { Call::parse("", input); });
  accepts(Fault::kUsage,
          [&] { require(is_token(ApiInfo::parse(input).token), "a token fits in a header"); });
}

}  // namespace filprove::fuzz
