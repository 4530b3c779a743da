// Writes Perfetto's TrackEvent protobuf as it goes. The field numbers are those of perfetto_trace.proto.
#pragma once
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "analyzer/output/io/result_file.h"

namespace gpumemtrace::analyzer::exports {

// An encoded protobuf message. Two in a row are their merger.
class Message {
 public:
  Message& number(int field, int64_t value);
  Message& bytes(int field, std::string_view value);
  Message& nested(int field, const Message& value) { return bytes(field, value.encoded_); }
  Message& merge(const Message& other);
  const std::string& encoded() const { return encoded_; }

 private:
  void varint(uint64_t value);

  std::string encoded_;
};

using Track = int64_t;

class Tracks {
 public:
  explicit Tracks(ResultFile& out);

  // Later times count from here, on the clock that all processes share.
  void set_origin(int64_t origin_ns) { origin_ns_ = origin_ns; }

  Track add_process(int64_t pid, std::string_view name);
  // The parent may be 0. Children are shown in the order of their ranks. Those with one name are drawn as one
  // track.
  Track add(Track parent, std::string_view name, int rank = 0);
  // Of bytes. Those with one `axis` have one scale.
  Track add_counter(Track parent, std::string_view name, int rank, std::string_view axis);

  // The parts of an event. Their texts are stored once, so the parts are small and can be used again.
  Message title(std::string_view category, std::string_view name);
  Message argument(std::string_view name, std::string_view text);
  Message argument(std::string_view name, int64_t number);
  Message address(int64_t address);

  void count(Track counter, int64_t time_ns, int64_t bytes);
  void mark(Track track, int64_t time_ns, const Message& parts);
  // A track's slices must not overlap.
  void begin(Track track, int64_t time_ns, const Message& parts);
  void end(Track track, int64_t time_ns, const Message& parts = {});

 private:
  Track describe(Message descriptor);
  int64_t intern(int table, std::string_view text);
  void write_event(int type, Track track, int64_t time_ns, Message event);
  void write_packet(Message packet);

  ResultFile& out_;
  int64_t origin_ns_ = 0;
  Track last_track_ = 0;
  std::unordered_map<int, std::unordered_map<std::string, int64_t>> interned_;
  Message newly_interned_;
};

// Tracks of one name, for slices that may overlap and come in any order.
class Lanes {
 public:
  Lanes(Tracks& tracks, Track parent, std::string name, int rank)
      : tracks_(tracks), parent_(parent), name_(std::move(name)), rank_(rank) {}

  void add(int64_t start_ns, int64_t end_ns, const Message& parts);

 private:
  struct Lane {
    Track track;
    int64_t end_ns;
  };

  Tracks& tracks_;
  Track parent_;
  std::string name_;
  int rank_;
  std::vector<Lane> lanes_;
};

}  // namespace gpumemtrace::analyzer::exports
