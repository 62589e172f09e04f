#include <algorithm>
#include <random>
#include <tuple>

#include "surface/sites.h"

namespace gtsops::surface {
namespace {

constexpr int kRoundGrowth = 4;

auto coordinates(const Site& site) {
  return std::tie(site.position[0], site.position[1], site.position[2]);
}

template <class T>
std::vector<Site> finite_sites(View<const T> cloud) {
  std::vector<Site> sites;
  sites.reserve(cloud.rows);
  double largest = 0;
  for (int32_t row = 0; row < cloud.rows; ++row) {
    const T* const point = cloud[row];
    if (!all_finite(point, 3)) continue;
    sites.push_back({{point[0], point[1], point[2]}, row});
    for (int axis = 0; axis < 3; ++axis) largest = greater<double>(largest, std::abs(point[axis]));
  }
  int exponent;
  std::frexp(largest, &exponent);
  for (Site& site : sites) {
    for (double& coordinate : site.position.x) {
      coordinate = std::ldexp(coordinate, -exponent);
    }
  }
  return sites;
}

void remove_duplicates(std::vector<Site>& sites, Interrupt interrupt) {
  std::sort(sites.begin(), sites.end(), [&](const Site& a, const Site& b) {
    interrupt.poll();
    return coordinates(a) != coordinates(b) ? coordinates(a) < coordinates(b) : a.row < b.row;
  });
  const auto coincide = [](const Site& a, const Site& b) {
    return coordinates(a) == coordinates(b);
  };
  sites.erase(std::unique(sites.begin(), sites.end(), coincide), sites.end());
}

// std::shuffle differs between standard libraries.
void shuffle(std::vector<Site>& sites, Interrupt interrupt) {
  std::minstd_rand random;
  for (size_t i = 1; i < sites.size(); ++i) {
    interrupt.poll();
    std::swap(sites[i], sites[random() % (i + 1)]);
  }
}

// Orders by median splits, which no outlier upsets; the half nearer to `last` goes first.
void sort_spatially(Site* begin, Site* end, Point& last, Interrupt interrupt) {
  if (end - begin == 1) last = begin->position;
  if (end - begin <= 1) return;
  interrupt.poll();
  Point low = begin->position, high = low;
  for (const Site* site = begin; site < end; ++site) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = lesser(low[axis], site->position[axis]);
      high[axis] = greater(high[axis], site->position[axis]);
    }
  }
  const Point extent = high - low;
  const int axis = std::max_element(extent.x, extent.x + 3) - extent.x;
  const double direction = last[axis] - low[axis] <= high[axis] - last[axis] ? 1 : -1;
  Site* const middle = begin + (end - begin) / 2;
  std::nth_element(begin, middle, end, [&](const Site& a, const Site& b) {
    const double gap = (b.position[axis] - a.position[axis]) * direction;
    return gap != 0 ? gap > 0 : coordinates(a) < coordinates(b);
  });
  sort_spatially(begin, middle, last, interrupt);
  sort_spatially(middle, end, last, interrupt);
}

}  // namespace

template <class T>
std::vector<Site> ordered_sites(View<const T> cloud, Interrupt interrupt) {
  std::vector<Site> sites = finite_sites(cloud);
  remove_duplicates(sites, interrupt);
  shuffle(sites, interrupt);
  Point last = sites.empty() ? Point{} : sites[0].position;
  for (size_t end = sites.size(); end > 0; end /= kRoundGrowth) {
    sort_spatially(sites.data() + end / kRoundGrowth, sites.data() + end, last, interrupt);
  }
  return sites;
}

template std::vector<Site> ordered_sites(View<const float>, Interrupt);
template std::vector<Site> ordered_sites(View<const double>, Interrupt);

}  // namespace gtsops::surface
