#include "surface/front.h"
#include "surface/op.h"

namespace gtsops {

template <class T>
IndexRows<3> advancing_front(Interrupt interrupt, View<const T> cloud) {
  const std::vector<surface::Site> sites = surface::ordered_sites(cloud, interrupt);
  IndexRows<3> faces = surface::advance_front(surface::triangulate(sites, interrupt), interrupt);
  for (surface::Triangle& face : faces) {
    for (int32_t& vertex : face) vertex = sites[vertex].row;
  }
  return faces;
}

template IndexRows<3> advancing_front(Interrupt, View<const float>);
template IndexRows<3> advancing_front(Interrupt, View<const double>);

}  // namespace gtsops
