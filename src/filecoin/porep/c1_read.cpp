#include <tbb/enumerable_thread_specific.h>
#include <tbb/parallel_for.h>

#include <charconv>

#include "filecoin/porep/base64.h"
#include "filecoin/porep/c1.h"
#include "filecoin/porep/json.h"
#include "filecoin/porep/outline.h"
#include "filecoin/spelling.h"

namespace filprove::filecoin::porep {
namespace {

// The top of a JSON text: its outline, parsed.
struct Document {
  Document(std::string_view text, std::string_view name)
      : outline(object_text(text, name), name), root(Json::parse(parser, outline.text(), name)) {}

  static std::string_view object_text(std::string_view text, std::string_view name) {
    // Without its mark, UTF-16 shows in every other byte being zero. Bincode has longer runs.
    const auto alternates = [&](size_t zero) {
      return text.size() >= 4 && text[zero] == 0 && text[zero + 2] == 0 && text[1 - zero] != 0 &&
             text[3 - zero] != 0;
    };
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") || alternates(0) ||
        alternates(1)) {
      fail(Fault::kInput, name, " is not JSON in UTF-8; if it is in UTF-16, save it as UTF-8");
    }
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    const size_t start = text.find_first_not_of(" \t\r\n");
    if (start == std::string_view::npos) fail(Fault::kInput, name, " is empty");
    if (text[start] != '{') fail(Fault::kInput, name, " is not a JSON object");
    return text.substr(start);
  }

  Outline outline;
  simdjson::dom::parser parser;
  Json root;
};

// What JSON writers do to base64: they escape '/', '+' and '=', and some break its lines.
std::string unescape_base64(std::string_view text) {
  std::string digits;
  digits.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    uint8_t code = 0;
    if (rest.starts_with("\\n") || rest.starts_with("\\r")) {
      ++i;
    } else if (rest.starts_with("\\u") && rest.size() >= 6 &&
               std::from_chars(&rest[2], &rest[5] + 1, code, 16).ptr == &rest[5] + 1) {
      digits += static_cast<char>(code);
      i += 5;
    } else if (!rest.starts_with("\\/")) {
      digits += text[i];
    }
  }
  return digits;
}

void decode_inner(const Document& document, const Json& field, Envelope& envelope) {
  std::string_view digits = field.string();
  if (const auto piece = document.outline.piece(digits))
    digits = piece->substr(1, piece->size() - 2);
  std::string unescaped;
  if (digits.find('\\') != std::string_view::npos) digits = unescaped = unescape_base64(digits);
  envelope.decoded = Pages<char>(most_decoded_bytes(digits.size()));
  const std::optional<size_t> size = decode_base64(digits, envelope.decoded.data());
  if (!size) field.reject("is not base64");
  envelope.inner = {envelope.decoded.data(), *size};
}

uint64_t read_miner(const Json& field) {
  if (!field.is_string()) return field.integer();
  try {
    return parse_miner(field.string(), "the C1: Miner");
  } catch (const Error& error) {
    fail(Fault::kInput, error.what());
  }
}

MerkleProof read_merkle_proof(const Json& json, const r1cs::TreeShape& tree) {
  const std::vector<PathPart> parts = path_parts(tree);
  const Json data = json["data"];
  const Json variant = data[kPathVariants.at(parts.size() - 1)];
  MerkleProof proof{variant["root"].element(), variant["leaf"].element()};
  proof.siblings.reserve(tree.siblings);
  for (size_t p = 0; p < parts.size(); ++p) {
    const Json part = variant[part_name(p, parts.size())];
    part["path"].each(parts[p].size(), [&](const Json& step, size_t i) {
      const r1cs::TreeShape::Level& level = parts[p][i];
      step["hashes"].each(level.siblings(), [&](const Json& hash, size_t) {
        proof.siblings.push_back(hash.element());
      });
      proof.index |= step["index"].integer(level.siblings()) << level.shift;
    });
  }
  return proof;
}

Column read_column(const Json& json, const SectorSize& size) {
  Column column{.path = read_merkle_proof(json["inclusion_proof"], size.tree_r())};
  const Json labels = json["column"];
  labels["rows"].each(size.layers,
                      [&](const Json& label, size_t) { column.labels.push_back(label.element()); });
  return column;
}

// The labeling and encoding proofs only repeat the columns, and are not read.
Opening read_opening(const Json& json, const SectorSize& size) {
  const Json columns = json["replica_column_proofs"];
  Opening opening{read_merkle_proof(json["comm_d_proofs"], size.tree_d()),
                  read_merkle_proof(json["comm_r_last_proof"], size.tree_r()),
                  read_column(columns["c_x"], size)};
  size_t count = 0;
  const auto read_parent = [&](const Json& parent, size_t) {
    opening.parents.at(count++) = read_column(parent, size);
  };
  columns["drg_parents"].each(kDrgParents, read_parent);
  columns["exp_parents"].each(kParents - kDrgParents, read_parent);
  return opening;
}

std::vector<Opening> read_openings(const Document& document, SealType type) {
  const SectorSize& size = type.size();
  const std::string key = type.first_of_size().name();
  const Json proofs = document.root["vanilla_proofs"];
  std::vector<std::string_view> texts;
  proofs[key].each(size.porep_partitions, [&](const Json& partition, size_t) {
    partition.each(size.porep_challenges, [&](const Json& proof, size_t) {
      const auto text = proof.is_string() ? document.outline.piece(proof.string()) : std::nullopt;
      if (!text) proof.reject("is not an object");
      texts.push_back(*text);
    });
  });

  std::vector<Opening> openings(texts.size());
  tbb::enumerable_thread_specific<simdjson::dom::parser> parsers;
  tbb::parallel_for(size_t{0}, texts.size(), [&](size_t i) {
    const std::string name = concat("the C1's proof for partition ", i / size.porep_challenges,
                                    ", challenge ", i % size.porep_challenges);
    std::string_view text = texts[i];
    Pages<char> compact;
    if (text.size() > kMaxChallengeBytes) text = without_space(text, compact);
    if (text.size() > kMaxChallengeBytes) {
      fail(Fault::kInput, name, " is past the limit of ", kMaxChallengeBytes, " bytes");
    }
    openings[i] = read_opening(Json::parse(parsers.local(), text, name), size);
  });
  return openings;
}

template <class Value>
Value not_zero(const Json& field, Value value) {
  if (value == Value{}) field.reject("is all zeros");
  return value;
}

}  // namespace

std::string_view without_space(std::string_view json, Pages<char>& storage) {
  storage = Pages<char>(json.size() + simdjson::SIMDJSON_PADDING);
  size_t size = 0;
  if (simdjson::minify(json.data(), json.size(), storage.data(), size) != simdjson::SUCCESS) {
    fail(Fault::kInput, "the C1 is not valid JSON: a string is not closed");
  }
  return {storage.data(), size};
}

Envelope Envelope::read(std::string_view text) {
  const Document document(text, "the C1");
  const Json& root = document.root;
  Envelope envelope;
  if (const auto field = root.find("Miner")) envelope.miner = read_miner(*field);
  if (const auto field = root.find("SectorNum")) envelope.sector = field->integer();
  if (const auto field = root.find("SectorSize")) envelope.sector_size = field->integer();

  const std::optional<Json> wrapped = root.find("Phase1Out");
  if (wrapped.has_value() == root.find("vanilla_proofs").has_value()) {
    root.reject("must have either Phase1Out, as an envelope does, or vanilla_proofs; it has ",
                wrapped ? "both" : "neither");
  }
  if (wrapped) {
    decode_inner(document, *wrapped, envelope);
  } else {
    envelope.inner = Document::object_text(text, "the C1");
  }
  return envelope;
}

SealType read_seal_type(std::string_view inner) {
  const Document document(inner, "the C1's inner JSON");
  return SealType::from_name(document.root["registered_proof"].string());
}

C1 read_c1(std::string_view inner) {
  const Document document(inner, "the C1's inner JSON");
  const Json& root = document.root;
  Seal seal{SealType::from_name(root["registered_proof"].string())};
  seal.ticket = root["ticket"].bytes();
  seal.seed = not_zero(root["seed"], root["seed"].bytes());
  seal.comm_d = not_zero(root["comm_d"], root["comm_d"].element());
  seal.comm_r = not_zero(root["comm_r"], root["comm_r"].element());
  return {seal, root["replica_id"].element(), read_openings(document, seal.type)};
}

}  // namespace filprove::filecoin::porep
