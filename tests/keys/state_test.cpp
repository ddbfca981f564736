// Every state of a key file, and what is said of it.
#include "keys/state.h"

#include <sys/fsuid.h>

#include "support/toy_key.h"

namespace filprove::keys {
namespace {

using testing::HasSubstr;
namespace fs = std::filesystem;

// Root may read anything, so while one lives, a root thread opens files as another user.
class Unprivileged {
 public:
  Unprivileged() : before_(setfsuid(65534)) {}
  Unprivileged(const Unprivileged&) = delete;
  Unprivileged& operator=(const Unprivileged&) = delete;
  ~Unprivileged() { setfsuid(before_); }

 private:
  int before_;
};

class State : public testing::Test {
 public:
  State() {
    create_directory(folder.path);
    permissions(scratch / "", fs::perms(0755));
    permissions(folder.path, fs::perms(0755));
  }
  ~State() override { permissions(folder.path, fs::perms(0755)); }

  [[nodiscard]] KeyEntry entry() const { return inspect_key(folder, id, catalog).entry; }

  const toy::Key key{toy::random_circuit(1, 2, 3, 2), *cpu::open_backend()};
  std::string vk_digest = groth16::key_digest(key.plain->vk.encode());
  const Catalog catalog{[this](filecoin::CircuitId /*id*/) { return key.circuit; },
                        [this](filecoin::CircuitId /*id*/) {
                          return filecoin::OfficialKey{"k.params", "k.vk", "", vk_digest};
                        }};
  const filecoin::CircuitId id = filecoin::CircuitId::parse("wpost-2k");
  const toy::Folder scratch;
  KeyFolder folder{scratch / "keys"};
  const fs::path params = folder.path / "k.params";
};

TEST_F(State, FollowsADownloadFromNothingToTheOfficialKey) {
  EXPECT_EQ(entry().state, KeyState::kMissing);
  create_directory(folder.path / "k.params.download");
  EXPECT_EQ(entry().state, KeyState::kArriving);
  copy_file(key.paths.params, params);
  EXPECT_EQ(entry().state, KeyState::kOfficial);
  write_file(folder.path / "k.params.aria2", "");
  EXPECT_EQ(entry().state, KeyState::kArriving);
  EXPECT_THAT(entry().problem, HasSubstr("has not finished: there is k.params.aria2"));
  resize_file(params, file_size(params) - 1);
  EXPECT_EQ(entry().state, KeyState::kArriving);
  remove(folder.path / "k.params.aria2");
  EXPECT_EQ(entry().state, KeyState::kDamaged);
  EXPECT_THAT(entry().problem, HasSubstr("too short"));
}

TEST_F(State, AnotherKeyIsRefusedUnlessDevelopmentKeysAreAccepted) {
  copy_file(key.paths.params, params);
  vk_digest = "another";
  EXPECT_EQ(entry().state, KeyState::kRefused);
  EXPECT_THAT(entry().problem, HasSubstr("--dev-params"));
  EXPECT_FALSE(inspect_key(folder, id, catalog).plain);
  folder.dev_params = true;
  EXPECT_EQ(entry().state, KeyState::kDevelopment);
}

TEST_F(State, NamesThePermissionThatIsLacking) {
  copy_file(key.paths.params, params);
  for (const auto& [locked, cause] :
       {std::pair(params, "to read "), {folder.path, "to enter the folder "}}) {
    permissions(locked, fs::perms::none);
    const Unprivileged nobody;
    const std::string expected =
        concat("no permission ", cause, locked.string(), ", which has mode 0000");
    EXPECT_EQ(entry().state, KeyState::kUnreadable);
    EXPECT_THAT(entry().problem, HasSubstr(expected));
    EXPECT_THAT([&] { read_verifying_key(folder, id, catalog); },
                toy::FailsWith(Fault::kKey, expected));
    EXPECT_THAT([&] { open_proving_key(folder, id, catalog); },
                toy::FailsWith(Fault::kKey, expected));
  }
}

}  // namespace
}  // namespace filprove::keys
