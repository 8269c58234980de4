#include "wrappers/traffic.h"

#include <algorithm>
#include <array>

#include "recorder/thread/recorder.h"

namespace mpitap::wrappers {

void CollectiveBytes::learnOperator(MPI_Op op) {
  // In the order of journal::Operator, from Sum on.
  const std::array predefined{MPI_SUM, MPI_PROD, MPI_MAX,  MPI_MIN,  MPI_LAND,   MPI_BAND,
                              MPI_LOR, MPI_BOR,  MPI_LXOR, MPI_BXOR, MPI_MAXLOC, MPI_MINLOC};
  const auto* const found = std::ranges::find(predefined, op);
  on_.lastOp = op;
  on_.lastOperator = found == predefined.end()
                         ? journal::Operator::User
                         : static_cast<journal::Operator>(static_cast<int>(journal::Operator::Sum) +
                                                          (found - predefined.begin()));
}

CollectiveBytes::Role CollectiveBytes::roleFor(int root) {
  if (on_.isInter() && root == MPI_ROOT) {
    event.root = journal::kThisRoot;
    return {true, false};
  }
  if (!on_.hasPeer(root)) return {false, false};  // MPI_PROC_NULL, or an error
  event.root = root;
  return {!on_.isInter() && root == on_.rank, true};
}

void CollectiveBytes::addShare(bool sending, int peer, std::uint64_t bytes) {
  if (bytes == 0) return;
  if (shares_ == nullptr) {
    shares_ = &recorder::Recorder::current()->shares();
    shares_->clear();
  }
  const auto index = static_cast<std::uint32_t>(peer);
  if (!shares_->empty()) {
    journal::PeerCounts& last = shares_->back();
    if (last.sending == sending && last.bytes == bytes && last.first + last.peers == index)
      return void(++last.peers);
  }
  if (shares_->size() == shares_->capacity())
    recorder::slowPath([&] { shares_->reserve(2 * shares_->size() + 64); });
  if (shares_->size() < shares_->capacity()) shares_->push_back({sending, index, 1, bytes});
}

std::uint64_t CollectiveBytes::total(const Buffer& buffer, int peers, bool sending) {
  if (!buffer.isPerPeer()) return buffer.bytesFor(0) * static_cast<std::uint64_t>(peers);
  std::uint64_t sum = 0;
  for (int peer = 0; peer < peers; ++peer) {
    const std::uint64_t bytes = buffer.bytesFor(peer);
    addShare(sending, peer, bytes);
    sum += bytes;
  }
  return sum;
}

std::uint64_t CollectiveBytes::total(const Buffer& buffer, const std::vector<int>& neighbours, bool sending) {
  std::uint64_t sum = 0;
  for (int index = 0; index < std::ssize(neighbours); ++index) {
    const std::uint64_t bytes = neighbours[index] == journal::kNobody ? 0 : buffer.bytesFor(index);
    if (buffer.isPerPeer()) addShare(sending, index, bytes);
    sum += bytes;
  }
  return sum;
}

void CollectiveBytes::exclusiveScan(const Buffer& send) {
  allreduce(send);
  if (on_.rank == 0) event.received = 0;
}

void CollectiveBytes::broadcast(const Buffer& buffer, int root) {
  const Role role = roleFor(root);
  if (role.root || role.leaf) event.block = buffer.bytesFor(0);
  (role.root ? event.sent : event.received) = event.block;
}

void CollectiveBytes::reduce(const Buffer& send, int root) {
  const Role role = roleFor(root);
  if (role.root || role.leaf) event.block = send.bytesFor(0);
  event.sent = role.leaf ? event.block : 0;
  event.received = role.root ? event.block : 0;
  event.inPlace = role.root && role.leaf && send.isInPlace();
}

// The counts are those of the local group, on an intercommunicator too.
void CollectiveBytes::reduceScatter(const Buffer& send) {
  event.block = event.received = send.bytesFor(on_.rank);
  event.sent = total(send, on_.local.size, true);
  event.inPlace = send.isInPlace();
}

void CollectiveBytes::rooted(const Buffer& atLeaf, const Buffer& atRoot, int root, bool rootSends) {
  const Role role = roleFor(root);
  std::uint64_t& leafBytes = rootSends ? event.received : event.sent;
  std::uint64_t& rootBytes = rootSends ? event.sent : event.received;
  event.inPlace = role.root && role.leaf && atLeaf.isInPlace();
  if (role.root) {
    event.block = role.leaf || !atRoot.isPerPeer() ? atRoot.bytesFor(ownIndex()) : 0;
    rootBytes = total(atRoot, on_.peers, rootSends) - (event.inPlace ? event.block : 0);
  }
  if (role.leaf && !event.inPlace) event.block = leafBytes = atLeaf.bytesFor(0);
}

void CollectiveBytes::gather(const Buffer& send, const Buffer& receive, int root) {
  rooted(send, receive, root, false);
}

void CollectiveBytes::scatter(const Buffer& send, const Buffer& receive, int root) {
  rooted(receive, send, root, true);
}

void CollectiveBytes::allgather(const Buffer& send, const Buffer& receive) {
  event.inPlace = send.isInPlace();
  event.block = event.sent = event.inPlace ? receive.bytesFor(ownIndex()) : send.bytesFor(0);
  event.received = total(receive, on_.peers, false) - (event.inPlace ? event.block : 0);
}

void CollectiveBytes::alltoall(const Buffer& send, const Buffer& receive) {
  event.inPlace = send.isInPlace();
  const Buffer& source = event.inPlace ? receive : send;
  event.block = on_.isInter() && source.isPerPeer() ? 0 : source.bytesFor(ownIndex());
  const std::uint64_t staying = event.inPlace ? event.block : 0;
  event.sent = total(source, on_.peers, true) - staying;
  event.received = total(receive, on_.peers, false) - staying;
}

void CollectiveBytes::neighbourAllgather(const Buffer& send, const Buffer& receive) {
  neighbourAlltoall(send, receive);
  event.sent = std::min(event.sent, event.block);  // one block serves all neighbours
}

void CollectiveBytes::neighbourAlltoall(const Buffer& send, const Buffer& receive) {
  const journal::Topology* const topology = on_.topologyOf(handle_);
  if (topology == nullptr) return;
  event.sent = total(send, topology->destinations, true);
  event.received = total(receive, topology->sources, false);
  if (!send.isPerPeer())
    event.block = (topology->destinations.empty() && !receive.isPerPeer() ? receive : send).bytesFor(0);
}

}  // namespace mpitap::wrappers
