#include "frontends/trees/wire.h"

#include <sys/socket.h>

#include <cstring>

#include "base/cause.h"
#include "filecoin/bincode.h"

namespace filprove::frontends::trees {
namespace {

using filecoin::BincodeReader;
using filecoin::BincodeWriter;
using sectors::Job;

constexpr uint64_t kVersion = 1;
constexpr size_t kLengthBytes = 4;
constexpr size_t kMaxTextBytes = 2048;
constexpr size_t kMaxDescriptors = 48;
constexpr size_t kMaxMessageBytes = (kMaxDescriptors + 2) * kMaxTextBytes;

struct Control {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

void write_text(BincodeWriter& writer, std::string_view text) {
  text = text.substr(0, kMaxTextBytes);
  writer.integer(text.size());
  for (const char c : text) writer.integer(c, 1);
}

std::string read_text(BincodeReader& reader) {
  std::string text;
  for (uint64_t left = reader.integer(); left > 0; --left) {
    text += static_cast<char>(reader.integer(1));
  }
  return text;
}

// Visits the files of a job's task, in their order on the wire.
void each_file(auto& job, const auto& visit) {
  for (auto& file : job.layers) visit(file);
  if (job.task == Job::Task::kUpdate) visit(job.staged);
  if (job.task != Job::Task::kTreeR) visit(job.tree_d);
  visit(job.replica);
  for (auto& file : job.tree_c) visit(file);
  for (auto& file : job.tree_r) visit(file);
}

bool send_message(int socket, BincodeWriter body, const std::vector<int>& descriptors) {
  std::string bytes = std::move(body).finish();
  BincodeWriter length;
  length.integer(bytes.size(), kLengthBytes);
  bytes.insert(0, std::move(length).finish());
  iovec part{bytes.data(), bytes.size()};
  msghdr header{.msg_iov = &part, .msg_iovlen = 1};
  Control control;
  if (const size_t size = descriptors.size() * sizeof(int); size > 0) {
    header.msg_control = control.bytes.data();
    header.msg_controllen = CMSG_SPACE(size);
    cmsghdr* const rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(size);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), size);
  }
  return std::cmp_equal(sendmsg(socket, &header, MSG_NOSIGNAL), bytes.size());
}

}  // namespace

bool send_request(int socket, const Job& job, std::string_view caller) {
  BincodeWriter writer;
  writer.integer(kVersion);
  write_text(writer, caller);
  writer.integer(static_cast<uint8_t>(job.task), 1);
  writer.integer(job.shape.nodes);
  for (const uint32_t number :
       {job.shape.layers, job.shape.base_trees, job.shape.rows_to_discard}) {
    writer.integer(number, 1);
  }
  writer.integer(job.comm_d ? 1 : 0, 1);
  if (job.comm_d) writer.element(*job.comm_d);
  writer.element(job.comm_r_old);
  std::vector<int> descriptors;
  each_file(job, [&](const sectors::NodeFile& file) {
    write_text(writer, file.name());
    descriptors.push_back(file.descriptor());
  });
  if (job.lock) descriptors.push_back(job.lock.descriptor());
  return send_message(socket, std::move(writer), descriptors);
}

bool send_reply(int socket, const Reply& reply) {
  BincodeWriter writer;
  writer.integer(reply.index(), 1);
  if (const auto* progress = std::get_if<Progress>(&reply)) {
    write_text(writer, progress->task);
    writer.integer(progress->done);
    writer.integer(progress->total);
  } else if (const auto* roots = std::get_if<sectors::Roots>(&reply)) {
    for (const Fr& root : {roots->comm_c, roots->comm_d, roots->comm_r_last}) writer.element(root);
  } else {
    const auto& error = std::get<Error>(reply);
    writer.integer(static_cast<uint8_t>(error.fault()), 1);
    write_text(writer, cause_name(error.cause()));
    write_text(writer, error.what());
  }
  return send_message(socket, std::move(writer), {});
}

bool Inbox::receive(int socket) {
  std::array<char, 1 << 14> buffer;
  iovec part{buffer.data(), buffer.size()};
  Control control;
  msghdr header{.msg_iov = &part,
                .msg_iovlen = 1,
                .msg_control = control.bytes.data(),
                .msg_controllen = control.bytes.size()};
  const ssize_t count = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count <= 0) return count < 0 && (errno == EAGAIN || errno == EINTR);
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header); rights && rights->cmsg_type == SCM_RIGHTS) {
    std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
    for (const int number : numbers) descriptors_.emplace_back(number);
  }
  if ((header.msg_flags & MSG_CTRUNC) != 0 || descriptors_.size() > kMaxDescriptors) {
    fail(Fault::kResource, "the daemon cannot take all of the job's descriptors");
  }
  bytes_.append(buffer.data(), count);
  return true;
}

std::optional<std::string> Inbox::take_message() {
  if (bytes_.size() < kLengthBytes) return std::nullopt;
  const uint64_t length = BincodeReader(bytes_).integer(kLengthBytes);
  if (length > kMaxMessageBytes) fail(Fault::kInput, "this is not the sector socket's protocol");
  if (bytes_.size() < kLengthBytes + length) return std::nullopt;
  std::string message = bytes_.substr(kLengthBytes, length);
  bytes_.erase(0, kLengthBytes + length);
  return message;
}

std::optional<Request> Inbox::take_request() {
  const std::optional<std::string> message = take_message();
  if (!message) return std::nullopt;
  BincodeReader reader(*message);
  if (reader.integer() != kVersion) {
    fail(Fault::kInput, "the daemon and this program are of versions that cannot share a sector");
  }
  Request request{.caller = read_text(reader)};
  Job& job = request.job;
  job.task = static_cast<Job::Task>(reader.integer(1));
  job.shape.nodes = reader.integer();
  for (uint32_t* number : {&job.shape.layers, &job.shape.base_trees, &job.shape.rows_to_discard}) {
    *number = reader.integer(1);
  }
  if (job.task > Job::Task::kTreeR || !job.shape.is_valid()) {
    fail(Fault::kInput, "the job has an unknown task or sector size");
  }
  if (reader.integer(1) != 0) job.comm_d = reader.element();
  job.comm_r_old = reader.element();

  const bool seals = job.task == Job::Task::kSeal;
  if (job.task != Job::Task::kTreeR) job.layers.resize(seals ? job.shape.layers : 1);
  job.tree_c.resize(seals ? job.shape.base_trees : 0);
  job.tree_r.resize(job.shape.base_trees);
  size_t used = 0;
  each_file(job, [&](sectors::NodeFile& file) {
    if (used == descriptors_.size()) fail(Fault::kInput, "the job lacks a file's descriptor");
    file = {std::move(descriptors_[used++]), read_text(reader)};
  });
  if (used < descriptors_.size()) job.lock = {std::move(descriptors_[used]), "the lock"};
  descriptors_.clear();
  reader.end();
  return request;
}

std::optional<Reply> Inbox::take_reply() {
  const std::optional<std::string> message = take_message();
  if (!message) return std::nullopt;
  BincodeReader reader(*message);
  const uint64_t kind = reader.integer(1);
  if (kind == 0) return Progress{read_text(reader), reader.integer(), reader.integer()};
  if (kind == 1) return sectors::Roots{reader.element(), reader.element(), reader.element()};
  return Error{static_cast<Fault>(reader.integer(1)), cause_named(read_text(reader)),
               read_text(reader)};
}

}  // namespace filprove::frontends::trees
