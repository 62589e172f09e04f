// Builds the CPU's spatial index. Every pass streams through whole columns of coordinates.
#include "index/tree_cpu.h"

#include "common/cpu/random.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

constexpr int kFewOthers = 128;             // Scanning for more costs as much as splitting.
constexpr int kPointsWorthAThread = 1024;   // About 20 us of building.
constexpr int kLeavesSplitByOneTask = 256;  // 64 KB of 3-D points, which stay in cache.

// Leaves [begin, end) of a tree.
template <class T>
struct Segment {
  const Tree<T>* tree;
  int32_t begin, end;

  int32_t leaves() const { return end - begin; }
};

// NaN lanes are passed over.
template <class T>
GTSOPS_INLINE Interval<T> range_of(const Vec<T>* values, int32_t count) {
  Vec<T> low(kInfinity<T>), high(-kInfinity<T>);
  for (int32_t i = 0; i < count; ++i) {
    low = lesser(values[i], low);
    high = greater(values[i], high);
  }
  return {low.min(), high.max()};
}

// Cuts segments in two at a median of their widest axis. The cuts are stable, so equal points stay
// in order of index, and the NaN lanes of the last leaf stay last.
template <class T>
class Splitter {
 public:
  explicit Splitter(int32_t most_leaves)
      : room_((most_leaves + int64_t{2}) * kLanes), scratch_(2 * room_), masks_(most_leaves) {}

  std::array<Segment<T>, 2> split(const Segment<T>& segment) {
    const Tree<T>& tree = *segment.tree;
    const int32_t leaves = segment.leaves();
    // The cut falls between whole nodes, so that each node's points are one cell.
    const int32_t node_leaves = 1 << (ceil_log2(leaves) - 1) / 4 * 4;
    const int32_t left = int32_t(ceil_div(leaves, node_leaves)) / 2 * node_leaves;

    Vec<T>* columns = tree.coordinates + segment.begin;
    mark_lowest(columns + widest_axis(columns, tree, leaves) * tree.stride, leaves, left * kLanes);
    for (int axis = 0; axis < tree.dims; ++axis) partition(columns + axis * tree.stride, leaves);
    partition(tree.index + segment.begin, leaves);
    const int32_t cut = segment.begin + left;
    return {{{&tree, segment.begin, cut}, {&tree, cut, segment.end}}};
  }

  void split_into_leaves(const Segment<T>& segment) {
    if (segment.leaves() < 2) return;
    for (const Segment<T>& half : split(segment)) split_into_leaves(half);
  }

 private:
  static int widest_axis(const Vec<T>* columns, const Tree<T>& tree, int32_t leaves) {
    int widest = 0;
    T width = 0;
    for (int axis = 0; axis < tree.dims; ++axis) {
      const auto [low, high] = range_of(columns + axis * tree.stride, leaves);
      widest = high - low > width ? axis : widest;
      width = greater(high - low, width);
    }
    return widest;
  }

  // Quickselect, down to two vectors, which are ranked by counting.
  T value_of_rank(const T* values, int32_t count, int32_t rank) {
    T *below = scratch_.data(), *above = below + room_;
    for (RandomPlaces random; count > 2 * kLanes;) {
      const auto sample = [&] { return values[random.below(count)]; };
      const T a = sample(), b = sample(), c = sample();
      const T pivot = median(a, b, c);
      T *below_end = below, *above_end = above;
      int32_t equal = 0;
      for (int64_t i = 0; i < count; i += kLanes) {
        const Vec<T> some = Vec<T>::load(values + i);
        const Mask real = first_lanes(count - i);
        below_end = some.compress((some < pivot) & real, below_end);
        above_end = some.compress((some > pivot) & real, above_end);
        equal += count_lanes((some == pivot) & real);
      }
      const int32_t less = int32_t(below_end - below);
      if (rank >= less && rank < less + equal) return pivot;
      values = rank < less ? below : above;
      count = rank < less ? less : int32_t(above_end - above);
      rank -= rank < less ? 0 : less + equal;
    }
    Vec<T> last[2];
    for (int half = 0; half < 2; ++half) {
      last[half] = select(first_lanes(std::max(0, count - half * kLanes)),
                          Vec<T>::load(values + half * kLanes), kNaN<T>);
    }
    Vec<T> best(-kInfinity<T>);
    for (const Vec<T>& some : last) {
      const Mask not_past = rank_among(some, &last[0][0], 2 * kLanes) <= T(rank);
      best = greater(select(not_past, some, best), best);
    }
    return best.max();
  }

  // Sets a mask bit for each of the `count` lowest keys; the earliest win ties.
  void mark_lowest(const Vec<T>* keys, int32_t leaves, int32_t count) {
    const int32_t real = (leaves - 1) * kLanes + count_lanes(keys[leaves - 1] == keys[leaves - 1]);
    const Vec<T> cut = value_of_rank(reinterpret_cast<const T*>(keys), real, count);
    for (int32_t i = 0; i < leaves; ++i) {
      masks_[i] = keys[i] < cut;
      count -= count_lanes(masks_[i]);
    }
    for (int32_t i = 0; count > 0; ++i) {
      for (Mask tied = keys[i] == cut; tied && count > 0; tied &= tied - 1, --count) {
        masks_[i] |= tied & -tied;
      }
    }
  }

  template <class U>
  void partition(Vec<U>* column, int32_t leaves) {
    U* const spare = reinterpret_cast<U*>(scratch_.data());
    U *left = reinterpret_cast<U*>(column), *right = spare;
    for (int32_t i = 0; i < leaves; ++i) {
      const Vec<U> some = column[i];
      left = some.compress(masks_[i], left);
      right = some.compress(~Mask{masks_[i]}, right);
    }
    for (const U* from = spare; from < right; from += kLanes, left += kLanes) {
      Vec<U>::load(from).store(left);
    }
  }

  int64_t room_;
  Buffer<T> scratch_;
  Buffer<uint16_t> masks_;
};

// Fixes a tree's levels for its number of points, and returns its number of nodes.
template <class T>
int32_t lay_out_levels(Tree<T>& tree) {
  int32_t nodes = 0, width = tree.leaves();
  for (tree.top = 0;; ++tree.top) {
    tree.level_start[tree.top] = nodes;
    width = int32_t(ceil_div(width, kLanes));
    nodes += width;
    if (width <= 1) return nodes;
  }
}

template <class T, class Dims>
void copy_finite_points(Tree<T>& tree, const T* points, Dims dims) {
  T* const columns = reinterpret_cast<T*>(tree.coordinates);
  int32_t* const index = reinterpret_cast<int32_t*>(tree.index);
  const int64_t stride = tree.stride * kLanes;
  int32_t size = 0;
  for (int32_t i = 0; i < tree.span.size; ++i, points += dims) {
    if (!all_finite(points, dims)) continue;
    for (int axis = 0; axis < dims; ++axis) columns[axis * stride + size] = points[axis];
    index[size++] = i;
  }
  for (int64_t spare = size; spare % kLanes; ++spare) {
    for (int axis = 0; axis < dims; ++axis) columns[axis * stride + spare] = kNaN<T>;
    index[spare] = kNoPoint;
  }
  tree.size = size;
}

template <class T>
void fit_boxes(const Tree<T>& tree) {
  int32_t children = tree.leaves();
  for (int level = 0; level <= tree.top; ++level, children = int32_t(ceil_div(children, kLanes))) {
    for (int32_t child = 0; child < round_up(children, kLanes); ++child) {
      const int64_t node = tree.level_start[level] + child / kLanes;
      const int lane = child % kLanes;
      const auto fit = [&](int32_t lowest_index, auto interval_of) {
        tree.lowest_index[node][lane] = lowest_index;
        for (int axis = 0; axis < tree.dims; ++axis) {
          const Interval<T> interval = interval_of(axis);
          tree.bounds[(node * tree.dims + axis) * 2][lane] = interval.low;
          tree.bounds[(node * tree.dims + axis) * 2 + 1][lane] = interval.high;
        }
      };
      if (child >= children) {
        fit(kNoPoint, [](int) { return Interval<T>{kInfinity<T>, -kInfinity<T>}; });
      } else if (level == 0) {
        const Leaf<T> leaf = tree.leaf(child);
        fit(leaf.index[0], [&](int axis) { return range_of(&leaf[axis], 1); });
      } else {
        const Boxes<T> boxes = tree.children(level - 1, child);
        fit(boxes.lowest_index.min(),
            [&](int axis) { return Interval<T>{boxes.low(axis).min(), boxes.high(axis).max()}; });
      }
    }
  }
}

// Large segments are halved a round at a time, so that one cloud can occupy every thread.
template <class T>
void split_all(std::vector<Segment<T>> segments, int threads, int64_t points) {
  const auto small = [](const Segment<T>& segment) {
    return segment.leaves() <= kLeavesSplitByOneTask;
  };
  for (auto large = segments.begin();
       (large = std::partition(large, segments.end(), small)) != segments.end();) {
    const int64_t first = large - segments.begin(), count = segments.end() - large;
    segments.resize(first + 2 * count);
    parallel_for(threads, count, 1, [&](int64_t i) {
      const auto halves = Splitter<T>(segments[first + i].leaves()).split(segments[first + i]);
      segments[first + i] = halves[0];
      segments[first + count + i] = halves[1];
    });
    large = segments.begin() + first;
  }
  const int64_t count = segments.size();
  parallel_workers(threads, count, grain_for(kPointsWorthAThread, count, points), [&] {
    return [&, splitter = Splitter<T>(kLeavesSplitByOneTask)](int64_t i) mutable {
      splitter.split_into_leaves(segments[i]);
    };
  });
}

}  // namespace

template <class T>
Forest<T>::Forest(const Clouds<T>& clouds, int threads, const Batch* others)
    : points_(clouds.points), trees_(clouds.batch.clouds), leaf_ends_(clouds.batch.clouds) {
  const Batch& batch = clouds.batch;
  const int dims = clouds.dims();

  // Room is set aside as if every point were finite.
  int64_t vectors = 0, nodes = 0;
  for (int64_t cloud = 0; cloud < batch.clouds; ++cloud) {
    Tree<T>& tree = trees_[cloud];
    tree.span = batch.span(cloud);
    tree.dims = dims;
    tree.size = tree.span.size;
    tree.stride = tree.leaves() | 1;  // Odd, or the columns would compete for cache sets.
    vectors += tree.stride;
    nodes += lay_out_levels(tree);
  }
  reals_ = Buffer<Vec<T>>((vectors + 2 * nodes) * dims);
  integers_ = Buffer<Indices>(vectors + nodes);
  Vec<T>* reals = reals_.data();
  Indices* integers = integers_.data();
  for (Tree<T>& tree : trees_) {
    nodes = lay_out_levels(tree);
    tree.coordinates = std::exchange(reals, reals + tree.stride * dims);
    tree.bounds = std::exchange(reals, reals + 2 * nodes * dims);
    tree.index = std::exchange(integers, integers + tree.stride);
    tree.lowest_index = std::exchange(integers, integers + nodes);
  }

  const int64_t light_grain =
      grain_for(8 * kPointsWorthAThread, batch.clouds, batch.rows * dims / 3);
  parallel_for(threads, batch.clouds, light_grain, [&](int64_t cloud) {
    Tree<T>& tree = trees_[cloud];
    with_dims(dims, [&](auto dims) { copy_finite_points(tree, points_[tree.span.start], dims); });
    lay_out_levels(tree);
  });

  std::vector<Segment<T>> segments;
  int64_t leaves = 0;
  for (const Tree<T>& tree : trees_) {
    leaf_ends_[tree.span.cloud] = leaves += tree.leaves();
    if (tree.leaves() > 1 && (!others || others->size(tree.span.cloud) > kFewOthers)) {
      segments.push_back({&tree, 0, tree.leaves()});
    }
  }
  split_all(std::move(segments), threads, leaves * kLanes);
  parallel_for(threads, batch.clouds, light_grain,
               [&](int64_t cloud) { fit_boxes(trees_[cloud]); });
}

template class Forest<float>;
template class Forest<double>;

}  // namespace gtsops::GTSOPS_LEVEL
