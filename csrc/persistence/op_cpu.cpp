// Rips bars. Dimension 1 sweeps the edges in order, but only while a bar is alive. Triangles that
// an edge makes with one component of its lune are all homologous, so a bar can die only at the
// rare edge whose lune is disconnected.
#include "persistence/bands_cpu.h"
#include "persistence/births_cpu.h"
#include "persistence/homology_cpu.h"
#include "persistence/lune_cpu.h"
#include "persistence/op.h"
#include "persistence/spanning_tree_cpu.h"

namespace gtsops::GTSOPS_LEVEL {
namespace {

template <class Dims>
std::vector<Bar> component_bars(const Metric<Dims>& metric, Interrupt interrupt) {
  std::vector<Bar> bars;
  for (const Edge& edge : minimum_spanning_tree(metric, interrupt)) {
    bars.push_back({{0, edge.high, edge.high}, edge});
  }
  return bars;
}

template <class Dims>
std::vector<Bar> cycle_bars(const Metric<Dims>& metric, Interrupt interrupt) {
  std::vector<Edge> births = RelativeNeighbors<Dims>(metric, interrupt).edges();
  EdgeSorter().sort(births);
  births = edges_closing_cycles(std::move(births), metric.size());
  if (births.empty()) return {};

  Graph graph(metric.size());
  LuneComponents components(graph);
  Homology<Dims> homology(metric, graph, interrupt);
  EdgeBands<Dims> bands(metric, interrupt);
  std::vector<Bar> bars;
  auto birth = births.begin();
  for (Edge last = Edge::before(0);;) {
    if (homology.rank() == 0 && last.sq_length < birth->sq_length) {
      graph.add_all_shorter(birth->sq_length, metric, interrupt);
      last = Edge::before(birth->sq_length);
    }
    const std::vector<Edge>& band = bands.next(last);
    for (const Edge& edge : band) {
      interrupt.poll();
      const bool may_be_born = birth != births.end() && birth->ends() == edge.ends();
      if (may_be_born || homology.rank() > 0) {
        const std::vector<int32_t>& points = components.of(edge);
        // A tie in length can put a point in the lune of a possible birth after all.
        if (may_be_born && points.empty()) homology.add_generator(edge);
        for (size_t i = 1; i < points.size(); ++i) {
          const Edge* const born = homology.fill_square(edge, points[0], points[i]);
          if (born) bars.push_back({*born, edge});
        }
        birth += may_be_born;
        if (birth == births.end() && homology.rank() == 0) return bars;
      }
      graph.add(edge);
    }
    last = band.back();  // The whole complex has no cycle, so the edges cannot run out first.
  }
}

// The first row of each set of equal points. Copies change no bar, but would add many edges.
std::vector<int32_t> distinct_rows(const View<const double>& points) {
  std::vector<int32_t> rows(points.rows);
  std::iota(rows.begin(), rows.end(), 0);
  std::stable_sort(rows.begin(), rows.end(), [&](int32_t a, int32_t b) {
    return std::lexicographical_compare(points[a], points[a + 1], points[b], points[b + 1]);
  });
  const auto same = [&](int32_t a, int32_t b) {
    return std::equal(points[a], points[a + 1], points[b]);
  };
  rows.erase(std::unique(rows.begin(), rows.end(), same), rows.end());
  return rows;
}

void rips_bars(const RipsBars& op) {
  const std::vector<int32_t> rows = distinct_rows(op.points);
  const int64_t size = rows.size(), dims = op.points.width;
  if (size < 2) return;
  std::vector<double> distinct(size * dims);
  for (int64_t i = 0; i < size; ++i) std::copy_n(op.points[rows[i]], dims, &distinct[i * dims]);
  const Forest<double> forest({{distinct.data(), size, dims, -1}, {{}, 1, size, size, false}}, 1);
  const Tree<double>& tree = forest[0];

  std::vector<Bar> bars;
  with_dims(tree.dims, [&](auto dims) {
    Metric metric(tree, dims);
    if (op.dimension == 1) metric.tabulate(op.interrupt);
    bars =
        op.dimension == 0 ? component_bars(metric, op.interrupt) : cycle_bars(metric, op.interrupt);
  });
  const auto row = [&](int32_t point) { return rows[tree.index[point / kLanes][point % kLanes]]; };
  for (const auto& [birth, death] : bars) {
    // Different squares can have one root.
    if (root(birth.sq_length) == root(death.sq_length)) continue;
    op.bars->push_back({row(birth.low), row(birth.high), row(death.low), row(death.high)});
  }
}

}  // namespace
}  // namespace gtsops::GTSOPS_LEVEL

namespace gtsops {

template <CpuLevel Level>
void run(const RipsBars& op, Cpu<Level>) {
  GTSOPS_LEVEL::rips_bars(op);
}

GTSOPS_INSTANTIATE_CPU(RipsBars);

}  // namespace gtsops
