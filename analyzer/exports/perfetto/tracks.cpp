#include "analyzer/exports/perfetto/tracks.h"

#include <algorithm>
#include <utility>

#include "analyzer/output/io/terminal.h"

namespace gpumemtrace::analyzer::exports {
namespace {

namespace packet {
constexpr int kTimestamp = 8, kSequence = 10, kEvent = 11, kInterned = 12, kFlags = 13, kTrack = 60;
constexpr int kStateCleared = 1, kNeedsState = 2;
}  // namespace packet

namespace descriptor {
constexpr int kUuid = 1, kName = 2, kProcess = 3, kParent = 5, kCounter = 8, kChildOrder = 11, kRank = 12;
constexpr int kPid = 1, kProcessName = 6, kUnit = 3, kAxis = 7;
constexpr int kByRank = 3, kInBytes = 3;
}  // namespace descriptor

namespace event {
constexpr int kCategory = 3, kArgument = 4, kType = 9, kName = 10, kTrack = 11, kValue = 30;
constexpr int kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4;
}  // namespace event

namespace annotation {
constexpr int kName = 1, kNumber = 4, kPointer = 7, kText = 17;
}  // namespace annotation

namespace interned {
constexpr int kCategories = 1, kNames = 2, kArgumentNames = 3, kTexts = 29;
constexpr int kId = 1, kText = 2;
}  // namespace interned

constexpr int kPacketOfTrace = 1;

}  // namespace

void Message::varint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) encoded_ += static_cast<char>(value | 0x80);
  encoded_ += static_cast<char>(value);
}

Message& Message::number(int field, int64_t value) {
  varint(field << 3);
  varint(value);
  return *this;
}

Message& Message::bytes(int field, std::string_view value) {
  varint(field << 3 | 2);
  varint(value.size());
  encoded_ += value;
  return *this;
}

Message& Message::merge(const Message& other) {
  encoded_ += other.encoded_;
  return *this;
}

Tracks::Tracks(ResultFile& out) : out_(out) {
  write_packet(Message().number(packet::kFlags, packet::kStateCleared));
}

void Tracks::write_packet(Message packet) {
  out_.write(Message().nested(kPacketOfTrace, packet.number(packet::kSequence, 1)).encoded());
}

Track Tracks::describe(Message descriptor) {
  descriptor.number(descriptor::kUuid, ++last_track_).number(descriptor::kChildOrder, descriptor::kByRank);
  write_packet(Message().nested(packet::kTrack, descriptor));
  return last_track_;
}

Track Tracks::add_process(int64_t pid, std::string_view name) {
  return describe(Message().nested(
      descriptor::kProcess,
      Message().number(descriptor::kPid, pid).bytes(descriptor::kProcessName, printable(name))));
}

Track Tracks::add(Track parent, std::string_view name, int rank) {
  Message track;
  if (parent) track.number(descriptor::kParent, parent);
  return describe(track.bytes(descriptor::kName, printable(name)).number(descriptor::kRank, rank));
}

Track Tracks::add_counter(Track parent, std::string_view name, int rank, std::string_view axis) {
  const Message counter =
      Message().number(descriptor::kUnit, descriptor::kInBytes).bytes(descriptor::kAxis, axis);
  return describe(Message()
                      .number(descriptor::kParent, parent)
                      .bytes(descriptor::kName, name)
                      .number(descriptor::kRank, rank)
                      .nested(descriptor::kCounter, counter));
}

int64_t Tracks::intern(int table, std::string_view text) {
  auto& known = interned_[table];
  const auto [entry, is_new] = known.try_emplace(std::string(text), std::ssize(known) + 1);
  if (is_new) {
    newly_interned_.nested(
        table, Message().number(interned::kId, entry->second).bytes(interned::kText, printable(text)));
  }
  return entry->second;
}

Message Tracks::title(std::string_view category, std::string_view name) {
  return Message()
      .number(event::kCategory, intern(interned::kCategories, category))
      .number(event::kName, intern(interned::kNames, name));
}

Message Tracks::argument(std::string_view name, std::string_view text) {
  return Message().nested(event::kArgument,
                          Message()
                              .number(annotation::kName, intern(interned::kArgumentNames, name))
                              .number(annotation::kText, intern(interned::kTexts, text)));
}

Message Tracks::argument(std::string_view name, int64_t number) {
  return Message().nested(event::kArgument,
                          Message()
                              .number(annotation::kName, intern(interned::kArgumentNames, name))
                              .number(annotation::kNumber, number));
}

Message Tracks::address(int64_t address) {
  return Message().nested(event::kArgument,
                          Message()
                              .number(annotation::kName, intern(interned::kArgumentNames, "address"))
                              .number(annotation::kPointer, address));
}

// CUPTI's clock can put work before the start of the recording, and Perfetto drops negative times.
void Tracks::write_event(int type, Track track, int64_t time_ns, Message event) {
  Message packet;
  packet.number(packet::kTimestamp, origin_ns_ + std::clamp<int64_t>(time_ns, 0, INT64_MAX - origin_ns_))
      .number(packet::kFlags, packet::kNeedsState)
      .nested(packet::kEvent, event.number(event::kType, type).number(event::kTrack, track));
  if (!newly_interned_.encoded().empty())
    packet.nested(packet::kInterned, std::exchange(newly_interned_, {}));
  write_packet(std::move(packet));
}

void Tracks::count(Track counter, int64_t time_ns, int64_t bytes) {
  write_event(event::kCounter, counter, time_ns, Message().number(event::kValue, bytes));
}

void Tracks::mark(Track track, int64_t time_ns, const Message& parts) {
  write_event(event::kInstant, track, time_ns, parts);
}

void Tracks::begin(Track track, int64_t time_ns, const Message& parts) {
  write_event(event::kBegin, track, time_ns, parts);
}

void Tracks::end(Track track, int64_t time_ns, const Message& parts) {
  write_event(event::kEnd, track, time_ns, parts);
}

void Lanes::add(int64_t start_ns, int64_t end_ns, const Message& parts) {
  auto lane = std::ranges::find_if(lanes_, [&](const Lane& other) { return other.end_ns <= start_ns; });
  if (lane == lanes_.end()) lane = lanes_.insert(lane, {tracks_.add(parent_, name_, rank_), 0});
  lane->end_ns = std::max(start_ns, end_ns);
  if (end_ns <= start_ns) return tracks_.mark(lane->track, start_ns, parts);
  tracks_.begin(lane->track, start_ns, parts);
  tracks_.end(lane->track, end_ns);
}

}  // namespace gpumemtrace::analyzer::exports
