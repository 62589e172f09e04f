// A breadth-first search with a vertex a lane. A ring is the least hashes among the neighbours of
// the ring before, and drawing those in order also drops repeats. Between rings, the vertices that
// still have room are packed into full vectors again.
#include "common/cpu/per_group.h"
#include "common/cpu/transpose.h"
#include "rings/adjacency_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

using Words = Vec<uint32_t>;
using Hash = RingHash<Words>;
constexpr int kRun = Adjacency::kRun;
constexpr int kMostVerticesAtOnce = 256;
constexpr int kSlotsAtOnce = 8192;  // Which stay in the L1 cache.
constexpr int kMostVerticesUnshared = 32768;

class RingSearch {
 public:
  RingSearch(const Rings& op, int32_t at_once)
      : op_(op),
        full_(int32_t(1 + std::min(op.index.width, op.vertices.longest))),
        stride_(round_up(int64_t{full_} + 2 * kQuad, kQuad)),
        lists_(at_once * stride_),
        ends_(at_once),
        drawn_(round_up(full_, kQuad)) {}

  void operator()(const Adjacency& adjacency, const Span& span, int32_t begin, int32_t end) {
    int count = end - begin;
    for (int i = 0; i < count; ++i) {
      std::fill_n(list(i) + 1 - kQuad, kQuad, begin + i);
      growing_.set(i, i, 0, 0, ends_[i] = 1);
    }
    while (count > 0) {
      // Spare lanes repeat a vertex, and write what its own lane does.
      for (int i = count; i % kLanes; ++i) growing_.repeat(i, count - 1);
      int kept = 0;
      for (int first = 0; first < count; first += kLanes) {
        kept = add_ring(adjacency, span, begin, first, first_lanes(count - first), kept);
      }
      count = kept;
    }
    for (int i = 0; i < end - begin; ++i) write(i, op_.index[span.start + begin + i], span.base);
  }

 private:
  // For each list, its number, the starts of its last two rings, and its end.
  struct Growing {
    enum { kNumber, kInner, kOuter, kEnd, kFields };
    alignas(64) int32_t field[kFields][kMostVerticesAtOnce + kLanes];

    GTSOPS_INLINE void set(int i, int32_t number, int32_t inner, int32_t outer, int32_t end) {
      field[kNumber][i] = number, field[kInner][i] = inner;
      field[kOuter][i] = outer, field[kEnd][i] = end;
    }
    GTSOPS_INLINE void repeat(int i, int from) {
      for (auto& values : field) values[i] = values[from];
    }
  };

  // The centre and then its rings. A quad may be read before it, and written past it.
  GTSOPS_INLINE int32_t* list(int64_t number) const {
    return &lists_[number * stride_ + kQuad - 1];
  }

  GTSOPS_INLINE int add_ring(const Adjacency& adjacency, const Span& span, int32_t begin, int first,
                             Mask real, int kept) {
    const auto read = [&](int field) { return Indices::load(growing_.field[field] + first); };
    const Indices number = read(Growing::kNumber), inner = read(Growing::kInner);
    const Indices outer = read(Growing::kOuter), end = read(Growing::kEnd);
    int32_t* tails[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) tails[lane] = list(number[lane]) + end[lane];

    // A neighbour of the outer ring is in that ring, or in one beside it.
    const int32_t known = (end - inner).max();
    load_known(tails, end, known);
    const int64_t candidates = load_candidates(adjacency, span, end - outer);
    const Hash hash(*op_.seed.data, bit_cast<Words>(number + begin));
    hash_the_new(hash, candidates, known);
    const Indices grown = end + draw(hash, candidates, Indices(full_) - end, tails);

    for (int lane = 0; lane < kLanes; ++lane) ends_[number[lane]] = grown[lane];
    const Mask again = real & (end < grown) & (grown < full_);
    if (!again) return kept;
    number.compress(again, growing_.field[Growing::kNumber] + kept);
    outer.compress(again, growing_.field[Growing::kInner] + kept);
    end.compress(again, growing_.field[Growing::kOuter] + kept);
    grown.compress(again, growing_.field[Growing::kEnd] + kept);
    return kept + count_lanes(again);
  }

  // The last `count` entries of each list, backwards. Short lists repeat their centre.
  GTSOPS_INLINE void load_known(int32_t* const (&tails)[kLanes], const Indices& end,
                                int32_t count) {
    if (known_.size() < size_t(count) + kQuad) known_.resize(2 * size_t(count) + kQuad);
    for (int32_t done = 0; done < count; done += kQuad) {
      const Indices back = lesser(Indices(done), end - 1) + kQuad;
      Indices quad[kQuad];
      load_columns([&](int lane) { return tails[lane] - back[lane]; }, quad);
      GTSOPS_UNROLL for (int i = 0; i < kQuad; ++i) known_[done + i] = quad[kQuad - 1 - i];
    }
  }

  // The neighbours of each lane's outer ring, which is the first `sizes` of the known vertices.
  GTSOPS_INLINE int64_t load_candidates(const Adjacency& adjacency, const Span& span,
                                        const Indices& sizes) {
    const Adjacency::Run* const runs = adjacency.runs(span);
    int64_t count = 0;
    const auto load = [&](auto run_of) {
      if (candidates_.size() < size_t(count) + kRun) candidates_.resize(2 * count + kRun);
      Indices* const out = &candidates_[count];
      load_columns([&](int lane) { return run_of(lane).data(); }, out);
      load_columns([&](int lane) { return run_of(lane).data() + kQuad; }, out + kQuad);
      count += kRun;
    };
    for (int32_t i = 0, most = sizes.max(); i < most; ++i) {
      const Indices vertex = select(Indices(i) < sizes, known_[i], known_[0]);
      load([&](int lane) -> auto& { return runs[vertex[lane]]; });
      while (const Mask linked = candidates_[count - 1] < 0) {
        const Indices links = candidates_[count - 1];
        candidates_[count - 1] = select(linked, vertex, links);
        const Adjacency::Run none = {};
        load([&](int lane) -> auto& {
          return links[lane] < 0 ? adjacency.linked(links[lane]) : none;
        });
        for (int64_t c = count - kRun; c < count; ++c) {
          candidates_[c] = select(linked, candidates_[c], vertex);
        }
      }
    }
    return count;
  }

  // Known vertices get the centre's hash, which is never drawn.
  GTSOPS_INLINE void hash_the_new(const Hash& hash, int64_t candidates, int32_t known) {
    constexpr int kTogether = kRun / Words::kParts;
    const Words* const old = reinterpret_cast<const Words*>(known_.data());
    Words* const all = reinterpret_cast<Words*>(candidates_.data());
    for (Words* some = all; some < all + candidates; some += kTogether) {
      Words unlike[kTogether];
      GTSOPS_UNROLL for (int i = 0; i < kTogether; ++i) unlike[i] = some[i] ^ old[0];
      for (int32_t j = 1; j < known; ++j) {
        GTSOPS_UNROLL for (int i = 0; i < kTogether; ++i) {
          unlike[i] = lesser(unlike[i], some[i] ^ old[j]);
        }
      }
      GTSOPS_UNROLL for (int i = 0; i < kTogether; ++i) {
        some[i] =
            select(bit_cast<Indices>(unlike[i]) == 0, Words(Hash::kOfCentre), hash.of(some[i]));
      }
    }
  }

  // Appends to each list the candidates of least hash that it has room for, and counts them.
  GTSOPS_INLINE Indices draw(const Hash& hash, int64_t candidates, const Indices& room,
                             int32_t* const (&tails)[kLanes]) {
    constexpr int kTogether = kRun / Words::kParts;
    const Words* const hashes = reinterpret_cast<const Words*>(candidates_.data());
    Indices count(0);
    Words floor(0);
    int32_t rounds = 0;
    for (Mask drawing = count < room; drawing; drawing &= count < room) {
      // Hashes below the floor wrap around, to past that of the centre.
      Words least[kTogether];
      GTSOPS_UNROLL for (int i = 0; i < kTogether; ++i) least[i] = Words(Hash::kOfCentre) - floor;
      for (const Words* some = hashes; some < hashes + candidates; some += kTogether) {
        GTSOPS_UNROLL for (int i = 0; i < kTogether; ++i) least[i] =
            lesser(least[i], some[i] - floor);
      }
      GTSOPS_UNROLL for (int half = kTogether / 2; half > 0; half /= 2) {
        GTSOPS_UNROLL for (int i = 0; i < half; ++i) least[i] = lesser(least[i], least[i + half]);
      }
      drawn_[rounds] = least[0] + floor;
      floor = drawn_[rounds] + 1u;
      drawing &= ~(bit_cast<Indices>(drawn_[rounds++]) == -1);
      count = select(drawing, count + 1, count);
    }
    for (int32_t done = 0; done < rounds; done += kQuad) {
      Words vertices[kQuad];
      GTSOPS_UNROLL for (int i = 0; i < kQuad; ++i) vertices[i] = hash.vertex(drawn_[done + i]);
      const Indices place = lesser(Indices(done), count);
      store_columns(vertices, [&](int lane) { return tails[lane] + place[lane]; });
    }
    return count;
  }

  GTSOPS_INLINE void write(int number, int64_t* __restrict out, int64_t base) const {
    const int32_t* const found = list(number) + 1;
    const int32_t count = ends_[number] - 1;
    for (int32_t slot = 0; slot < count; ++slot) out[slot] = base + found[slot];
    std::fill(out + count, out + op_.index.width, -1);
  }

  const Rings& op_;
  int32_t full_;  // The size of a list that fills its row.
  int64_t stride_;
  Buffer<int32_t> lists_, ends_;
  Buffer<Words> drawn_;
  std::vector<Indices> known_, candidates_;
  Growing growing_;
};

void rings(const Rings& op, int threads) {
  const Batch& batch = op.vertices;
  // With no rows, the faces must still be checked.
  const bool shared = batch.longest > kMostVerticesUnshared || batch.rows == 0;
  const PerGroup<Adjacency> adjacencies(count_groups(batch), shared, threads,
                                        [&](int64_t group) { return Adjacency(op, group); });
  prefer_huge_pages(op.index);
  const int32_t at_once = int32_t(std::clamp<int64_t>(
      round_up(kSlotsAtOnce / (op.index.width + 1), kLanes), kLanes, kMostVerticesAtOnce));
  for_each_run_of_rows(batch, threads, at_once, adjacencies.grain(batch.rows / at_once), [&] {
    return [&, search = RingSearch(op, at_once), adjacency_of = adjacencies.reader()](
               const Span& span, int32_t begin, int32_t end) mutable {
      search(adjacency_of(batch.packed ? 0 : span.cloud), span, begin, end);
    };
  });
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <CpuLevel Level>
void run(const Rings& op, Cpu<Level> cpu) {
  GTSOPS_LEVEL::rings(op, cpu.threads);
}

GTSOPS_INSTANTIATE_CPU(Rings);

}  // namespace gtsops
