// The first homology group of the complex so far, with the living bars as its basis.
//
// An edge stands for the cycle that it closes in the spanning tree. Its class is worked out only
// when asked for: few edges ever are, so nothing is stored for the rest.
#pragma once

#include <unordered_map>

#include "persistence/graph_cpu.h"
#include "persistence/op.h"

namespace gtsops::GTSOPS_LEVEL {

template <class Dims>
class Homology {
 public:
  Homology(const Metric<Dims>& metric, const Graph& graph, Interrupt interrupt)
      : metric_(metric), graph_(graph), interrupt_(interrupt) {}

  int32_t rank() const { return births_ - deaths_; }

  void add_generator(const Edge& edge) {
    const int32_t number = cycle_of(edge);
    cycles_[number].terms = {number};
    cycles_[number].valid_until = kAlive;
    ++births_;
  }

  // Fills the square that two points of an edge's lune make with its ends. If that was no boundary
  // yet, the youngest bar in its class dies, and the edge that it was born with is returned.
  const Edge* fill_square(const Edge& edge, int32_t point, int32_t other) {
    Terms sides;
    for (const int32_t end : {edge.low, edge.high}) {
      for (const int32_t tip : {point, other}) {
        sides.push_back(cycle_of(Edge::between(end, tip, metric_.sq_distance(end, tip))));
        update(sides.back());
      }
    }
    Terms relation = sum_of(sides);
    if (relation.empty()) return nullptr;
    std::iter_swap(std::max_element(relation.begin(), relation.end()), relation.end() - 1);
    Cycle& youngest = cycles_[relation.back()];
    relation.pop_back();
    set_terms(youngest, std::move(relation));
    youngest.valid_until = ++deaths_;
    return &youngest.edge;
  }

 private:
  using Terms = std::vector<int32_t>;  // A sum of cycles, by their numbers.

  static constexpr int32_t kUnexpanded = -2, kStale = -1, kAlive = kNoPoint;
  static constexpr int64_t kBytesACycle = 128;  // With its hash entry and the allocator's share.

  // While no more than `valid_until` bars have died, its terms are all alive.
  struct Cycle {
    Edge edge;
    Terms terms;
    int32_t valid_until = kUnexpanded;
    bool odd = false;  // Scratch for `sum_of`.
  };

  // Numbers only grow, so of two generators the younger has the higher.
  int32_t cycle_of(const Edge& edge) {
    const auto [entry, fresh] = numbers_.try_emplace(edge.ends(), int32_t(cycles_.size()));
    if (fresh) {
      spend(kBytesACycle);
      cycles_.push_back({edge, {}});
    }
    return entry->second;
  }

  // Rewrites a cycle, and those that it rests on, in the living bars. Chains can be too long for
  // recursion.
  void update(int32_t root) {
    for (pending_.push_back(root); !pending_.empty();) {
      interrupt_.poll();
      const int32_t number = pending_.back();
      if (cycles_[number].valid_until >= deaths_) {
        pending_.pop_back();
        continue;
      }
      if (cycles_[number].valid_until == kUnexpanded) expand(number);
      Cycle& cycle = cycles_[number];
      for (const int32_t term : cycle.terms) {
        if (cycles_[term].valid_until < deaths_) pending_.push_back(term);
      }
      if (pending_.back() != number) continue;
      set_terms(cycle, sum_of(cycle.terms));
      cycle.valid_until = deaths_;
    }
  }

  // An edge equals the two sides of any triangle that came with it; the shortest sides end the
  // descent soonest. With no such triangle it is an edge of the tree, and so zero.
  void expand(int32_t number) {
    const Edge edge = cycles_[number].edge;
    Edge longer = edge, shorter = edge;
    const auto try_leaf = [&](int32_t leaf, Mask common) {
      const Distances from_low = metric_.sq_distances(edge.low, leaf);
      const Distances from_high = metric_.sq_distances(edge.high, leaf);
      for_each_lane(common & (greater(from_low, from_high) <= longer.sq_length), [&](int lane) {
        const Edge a = Edge::between(edge.low, leaf * kLanes + lane, from_low[lane]);
        const Edge b = Edge::between(edge.high, leaf * kLanes + lane, from_high[lane]);
        if (a < longer && b < longer) std::tie(shorter, longer) = std::minmax(a, b);
      });
    };
    graph_.for_each_common_block(edge, [&](int block, const Block& bits) {
      for_each_lane(words_in_use(bits), [&](int word) {
        const int32_t leaf = (block * kBlockPoints + word * 32) / kLanes;
        for (const int half : {0, 1}) {
          const Mask common = Mask(bits[word]) >> half * kLanes & kAllLanes;
          if (common) try_leaf(leaf + half, common);
        }
      });
    });
    if (longer < edge) {
      Terms sides{cycle_of(shorter), cycle_of(longer)};
      set_terms(cycles_[number], std::move(sides));
    }
    cycles_[number].valid_until = kStale;
  }

  // The class of a sum of cycles that are up to date.
  Terms sum_of(const Terms& summands) {
    touched_.clear();
    for (const int32_t summand : summands) {
      for (const int32_t term : cycles_[summand].terms) {
        if (cycles_[term].odd ^= true) touched_.push_back(term);
      }
    }
    size_t kept = 0;
    for (const int32_t term : touched_) {
      if (std::exchange(cycles_[term].odd, false)) touched_[kept++] = term;
    }
    return Terms(touched_.begin(), touched_.begin() + kept);
  }

  void set_terms(Cycle& cycle, Terms terms) {
    spend((int64_t(terms.size()) - int64_t(cycle.terms.size())) * int64_t{sizeof(int32_t)});
    cycle.terms = std::move(terms);
  }

  void spend(int64_t bytes) {
    if ((bytes_ += bytes) > TooManyCycles::kBytes) throw TooManyCycles();
  }

  const Metric<Dims>& metric_;
  const Graph& graph_;
  Interrupt interrupt_;
  std::vector<Cycle> cycles_;
  std::unordered_map<int64_t, int32_t> numbers_;  // By the ends of the edge.
  int32_t births_ = 0, deaths_ = 0;
  int64_t bytes_ = 0;
  Terms pending_, touched_;
};

}  // namespace gtsops::GTSOPS_LEVEL
