// Row counts are those that the reference's own tests assert.
#include "r1cs/gadgets.h"

#include <gtest/gtest.h>
#include <algorithm>

#include "math/sha256.h"
#include "r1cs/digest.h"
#include "r1cs/merkle.h"
#include "r1cs/satisfy.h"
#include "r1cs/sha256_gadget.h"
#include "support/toy_circuit.h"

namespace filprove::r1cs {
namespace {

// A description, recorded and filled. Its witness must satisfy it.
struct Built {
  explicit Built(const Description& describe)
      : circuit(record(describe)), witness(fill(circuit, work, describe)) {
    EXPECT_FALSE(first_broken_row(circuit, witness, work).has_value());
  }

  [[nodiscard]] uint32_t rows() const { return circuit.rows - circuit.inputs; }

  // The row that breaks when one variable is changed.
  std::optional<BrokenRow> spoil(uint32_t aux) {
    const auto change = [&](const Fr& by) {
      if (circuit.is_field.test(aux)) {
        witness.fields[circuit.is_field.rank(aux)] += by;
      } else {
        witness.bits[aux / 64] ^= uint64_t{1} << (aux % 64);
      }
    };
    change(Fr::one());
    auto broken = first_broken_row(circuit, witness, work);
    change(-Fr::one());
    return broken;
  }

  Work work;
  Circuit circuit;
  Witness witness;
};

std::vector<Fr> random_elements(size_t count, uint64_t seed = 1) {
  toy::Random random(seed);
  std::vector<Fr> elements(count);
  for (Fr& element : elements) element = toy::random_fr(random);
  return elements;
}

std::vector<Fr> values_of(const std::vector<Num>& nums) {
  std::vector<Fr> values;
  for (const Num& num : nums) values.push_back(num.value);
  return values;
}

TEST(Gadgets, InsertAtEveryPosition) {
  for (const auto& [bits, rows] : {std::pair{1U, 2U}, {3U, 22U}}) {
    for (uint64_t position = 0; position < 1U << bits; ++position) {
      std::vector<Fr> expected = random_elements((1U << bits) - 1);
      std::vector<Num> children;
      const Built built([&](Builder& builder) {
        const Num node = builder.allocate(Fr(7));
        const std::vector<Num> siblings = allocate_all(builder, expected);
        children =
            insert(builder, node, siblings, allocate_boolean(builder, {position}, bits).all());
      });
      expected.insert(expected.begin() + position, Fr(7));
      EXPECT_EQ(values_of(children), expected);
      EXPECT_EQ(built.rows(), bits + rows);
    }
  }
}

TEST(Gadgets, SelectEveryChoice) {
  const std::vector<Fr> choices = random_elements(16);
  for (uint64_t index = 0; index < choices.size(); ++index) {
    Num chosen;
    const Built built([&](Builder& builder) {
      const std::vector<Num> nums = allocate_all(builder, choices);
      chosen = select(builder, nums, allocate_boolean(builder, {index}, 4).all());
    });
    EXPECT_EQ(chosen.value, choices[index]);
    EXPECT_EQ(built.rows(), 4 + 15);
  }
}

TEST(Gadgets, PoseidonConstrainsEveryVariable) {
  for (const auto& [arity, rows] : {std::pair{2U, 311U}, {8U, 505U}, {11U, 598U}}) {
    const std::vector<Fr> preimage = random_elements(arity);
    Num digest;
    Built built([&](Builder& builder) {
      digest = hash_children(builder, TreeHash::kPoseidon, allocate_all(builder, preimage));
    });
    EXPECT_EQ(built.rows(), rows);
    EXPECT_EQ(built.witness.value(built.circuit, digest.variable),
              hash_children(TreeHash::kPoseidon, preimage));
    for (uint32_t aux = 0; aux < built.circuit.aux; ++aux) {
      ASSERT_EQ(built.spoil(aux).value().gadget, concat("Poseidon of arity ", arity));
    }
  }
}

TEST(Gadgets, Sha256OfVariableBitsHasTheReferencesRows) {
  Built built([](Builder& builder) {
    Sha256Message message;
    for (uint64_t i = 0; i < 8; ++i) message.add_integer(allocate_boolean(builder, {~i}, 64));
    std::move(message).hash(builder);
  });
  EXPECT_EQ(built.rows(), 512 + 44874 + 1);
  for (uint32_t aux = 0; aux < built.circuit.aux; aux += 997) EXPECT_TRUE(built.spoil(aux)) << aux;
}

// Constants anywhere in a message leave gates without a variable, or with a complemented one.
TEST(Gadgets, Sha256OfMixedMessagesEqualsOpenSsl) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Fr expected;
    Num digest;
    const Built built([&](Builder& builder) {
      toy::Random random(seed);
      Sha256 plain;
      Sha256Message message;
      for (uint64_t part = 0; part <= seed; ++part) {
        const uint64_t number = random();
        if (part == 0 || number % 4 == 0) {
          const Fr element = seed == 0 ? -Fr::one() : toy::random_fr(random);
          plain.add(element);
          message.add_element(decompose(builder, builder.allocate(element)));
        } else if (number % 4 == 1) {
          plain.add_big_endian(number);
          message.add_integer(allocate_boolean(builder, {number}, 64));
        } else {
          plain.add_big_endian(static_cast<uint32_t>(number));
          message.add_constant(number);
        }
      }
      expected = plain.finish_as_element();
      digest = std::move(message).hash(builder);
    });
    EXPECT_EQ(digest.value, expected) << seed;
  }
}

TEST(Gadgets, MerklePathsHaveTheReferencesRows) {
  struct Case {
    TreeShape shape;
    uint32_t rows;  // with a public root
  };
  for (const auto& [shape, rows] :
       {Case{{TreeHash::kSha256, 6}, 272295}, Case{{TreeHash::kPoseidon, 6}, 1063},
        Case{{TreeHash::kPoseidon, 9}, 1593}, Case{{TreeHash::kPoseidon, 10}, 1907}}) {
    const Built built([&](Builder& builder) {
      const Num root =
          open_path(builder, shape, builder.allocate(Fr(9)), 45, random_elements(shape.siblings));
      enforce_equal(builder, root, allocate_public(builder, root.value));
    });
    EXPECT_EQ(built.rows(), rows);
    EXPECT_EQ(built.witness.inputs[1], Fr(45));
  }
}

// Sections of 13 bits, so that neighbours on different threads share words of the witness.
Description squares(Sections structure, Faults* faults = nullptr) {
  return [=](Builder& builder) {
    const Num shared = allocate_public(builder, Fr(3));
    const Faults found = builder.finish_with(500, structure, [&](Builder& section, size_t i) {
      section.expect(faults == nullptr || i % 200 != 7, "section ", i);
      const Num number = pack(section, allocate_boolean(section, {i}, 13).all());
      const Num product = multiply(section, number, shared);
      enforce_equal(section, product, allocate_public(section, product.value));
    });
    if (faults != nullptr) *faults = found;
  };
}

TEST(Builder, CopiedSectionsEqualRecordedOnes) {
  Built copied(squares(Sections::kIdentical));
  const Built recorded(squares(Sections::kSameSize));
  EXPECT_EQ(circuit_digest(copied.circuit, copied.work),
            circuit_digest(recorded.circuit, copied.work));
  EXPECT_EQ(copied.witness.inputs.back(), Fr(3 * 499));
  EXPECT_EQ(recorded.circuit.templates.size(), 3);  // the head, a section, and an input's row
  EXPECT_EQ(copied.spoil(copied.circuit.aux - 1).value().row, copied.rows() - 2);
}

TEST(Builder, ReportsEveryFaultySection) {
  Faults faults;
  const Description describe = squares(Sections::kIdentical, &faults);
  Work work;
  fill(record(describe), work, describe);
  EXPECT_EQ(faults, (Faults{{7, "section 7"}, {207, "section 207"}, {407, "section 407"}}));
}

TEST(Builder, RepeatedSectionsEqualFilledOnesAndProgressOnlyGrows) {
  for (const uint32_t bits : {13, 62, 150}) {
    const auto padded = [&](size_t distinct) {
      return [=](Builder& builder) {
        const auto section = [&](Builder& part, size_t i) {
          const uint64_t word = 0x9e3779b97f4a7c15 * (std::min<size_t>(i, 6) + 1);
          const std::array<uint64_t, 3> all = {bits < 64 ? word >> (64 - bits) : word, ~word,
                                               word >> 42};
          part.allocate_bits(std::span(all).first((bits + 63) / 64), bits);
          allocate_public(part, Fr(word));
        };
        std::ignore = builder.finish_with(100, Sections::kIdentical, section, distinct);
      };
    };
    Work work;
    const Circuit circuit = record(padded(100));
    const Witness filled = fill(circuit, work, padded(100));
    Witness copied;
    std::vector<uint32_t> told;
    fill_into(copied, circuit, work, [&](uint32_t aux) { told.push_back(aux); }, padded(7));
    EXPECT_EQ(copied.inputs, filled.inputs);
    EXPECT_TRUE(std::ranges::equal(copied.bits, filled.bits)) << bits;
    EXPECT_TRUE(std::ranges::equal(copied.fields, filled.fields));
    EXPECT_TRUE(std::ranges::is_sorted(told));
    EXPECT_EQ(told.back(), circuit.aux);
  }
}

TEST(Builder, StopsWhenCancelled) {
  struct Cancelled : Work {
    void checkpoint() override { fail(Fault::kCancelled, "stop"); }
  } work;
  const Description describe = squares(Sections::kIdentical);
  EXPECT_THROW(fill(record(describe), work, describe), Error);
}

}  // namespace
}  // namespace filprove::r1cs
