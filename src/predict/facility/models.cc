#include "predict/facility/models.h"

#include <algorithm>

namespace cnuas::predict::facility {
namespace {

Solid box(const Finish& finish, Point centre, double width, double depth, double bottom, double top) {
  return block(finish, around(centre, width, depth), bottom, top);
}

Solid cylinder(const Finish& finish, Point centre, double across, double bottom, double top) {
  return block(finish, around(centre, across, across), bottom, top, Solid::Form::kCylinder);
}

Model generator() {
  return {"Generator",
          {box(kDarkSteel, {}, 4.4, 16, 0, 0.9), box(kElectrical, {0, -1.5}, 4, 12, 0.9, 4.6),
           box(kSteel, {0, 6}, 4, 3, 0.9, 5.4), cylinder(kDarkSteel, {0, 2.5}, 1.1, 4.6, 10)}};
}

Model cooler() {
  Model model{"HeatRejectionUnit",
              {box(kDarkSteel, {}, 6.4, 12.4, 0, 2), box(kMechanical, {}, 7, 13, 2, 5.5)}};
  for (const double y : {-4.2, 0.0, 4.2}) {
    model.solids.push_back(cylinder(kCladding, {0, y}, 3.8, 5.5, 6.3));
    model.solids.push_back(cylinder(kDarkSteel, {0, y}, 3.1, 6.3, 6.5));
  }
  return model;
}

// One bay: the gantry that takes the line, breakers, and the transformer with its switchgear.
Model transformer() {
  Model model{"TransformerBay",
              {box(kConcrete, {0, -10}, 20, 16, 0, 0.4), box(kElectrical, {0, -10}, 11, 7, 0.4, 6.5),
               box(kDarkSteel, {-7, -10}, 2.6, 6, 1, 5.5), box(kDarkSteel, {7, -10}, 2.6, 6, 1, 5.5),
               box(kCladding, {0, -24}, 18, 6, 0, 4)}};
  for (const double y : {10.0, 26.0}) {
    model.solids.push_back(box(kSteel, {0, y}, 22, 1, 15, 16));
    for (const double x : {-10.5, 10.5}) model.solids.push_back(box(kSteel, {x, y}, 1, 1, 0, 15));
  }
  for (const double x : {-4.0, 0.0, 4.0}) {
    model.solids.push_back(cylinder(kBark, {x, -9}, 0.8, 6.5, 14.6));
    model.solids.push_back(box(kDarkSteel, {x, 8.5}, 0.4, 35, 14.6, 15));
    model.solids.push_back(cylinder(kCladding, {x, 18}, 1.4, 0, 7));
  }
  return model;
}

Model tree(std::string name, const Finish& leaves, double across, double height) {
  return {std::move(name),
          {cylinder(kBark, {}, 0.9, 0, height / 2),
           block(leaves, around({}, across, across), height / 4, height, Solid::Form::kBall)}};
}

Model car(std::string name, const Finish& paint) {
  return {std::move(name), {box(paint, {}, 1.9, 4.5, 0.2, 1), box(kGlass, {0, -0.3}, 1.7, 2, 1, 1.5)}};
}

}  // namespace

Solid block(const Finish& finish, const Rect& ground, double bottom, double top, Solid::Form form) {
  return {&finish,
          {ground.centre().x, ground.centre().y, (bottom + top) / 2},
          {ground.width, ground.depth, top - bottom},
          form};
}

Rect around(Point centre, double width, double depth) {
  return {centre.x - width / 2, centre.y - depth / 2, width, depth};
}

Rect inset(const Rect& rect, double margin) {
  margin = std::min({margin, rect.width / 4, rect.depth / 4});
  return around(rect.centre(), rect.width - 2 * margin, rect.depth - 2 * margin);
}

Model rack_model(const RackType& type) {
  constexpr int kBlades = 8;
  Model model{"Rack " + type.name, {box(kRack, {}, type.width * 0.98, type.depth * 0.94, 0, type.height)}};
  const double slot = type.height / (kBlades + 1);
  for (int blade = 0; blade < kBlades; ++blade)
    model.solids.push_back(
        box(kRackFront, {}, type.width * 0.8, type.depth, slot * (blade + 0.6), slot * (blade + 1.3)));
  return model;
}

std::vector<Model> fixture_models() {
  return {generator(),
          cooler(),
          transformer(),
          {"Tank",
           {cylinder(kMechanical, {}, 22, 0, 14), cylinder(kCladding, {}, 20.5, 14, 14.8),
            cylinder(kSteel, {}, 3, 14.8, 16)}},
          tree("Oak", kLeaves, 11, 12),
          tree("Birch", kLightLeaves, 7.5, 10),
          car("WhiteCar", kCladding),
          car("BlueCar", kRackFront),
          car("RedCar", kRed)};
}

}  // namespace cnuas::predict::facility
