// What things look like. Shapes are schematic, and are no vendor's equipment.
#pragma once

#include "predict/facility/scene.h"

namespace cnuas::predict::facility {

inline constexpr Finish kGrass{"Grass", 0x9DB87E};
inline constexpr Finish kMeadow{"Meadow", 0x83A566};
inline constexpr Finish kLeaves{"Leaves", 0x47793F};
inline constexpr Finish kLightLeaves{"LightLeaves", 0x66963F};
inline constexpr Finish kBark{"Bark", 0x6B5138};
inline constexpr Finish kWater{"Water", 0x5B9FCB, 0.2};
inline constexpr Finish kSand{"Sand", 0xCFC59E};
inline constexpr Finish kAsphalt{"Asphalt", 0x5B5F66};
inline constexpr Finish kGravel{"Gravel", 0xB3B0A6};
inline constexpr Finish kConcrete{"Concrete", 0xC9CBCC};
inline constexpr Finish kCladding{"Cladding", 0xEEF0F2, 0.6};
inline constexpr Finish kGlass{"Glass", 0x46698A, 0.15};
inline constexpr Finish kSteel{"Steel", 0x8A939C, 0.5, 0.3};
inline constexpr Finish kDarkSteel{"DarkSteel", 0x3B4148, 0.5, 0.3};
inline constexpr Finish kDataHall{"DataHall", 0xCFE0F2};
inline constexpr Finish kSupport{"Support", 0xC2B4D6};
inline constexpr Finish kElectrical{"Electrical", 0xE5B84B, 0.6};
inline constexpr Finish kMechanical{"Mechanical", 0x62B5B0, 0.6};
inline constexpr Finish kRack{"Rack", 0x232A35, 0.5};
inline constexpr Finish kRackFront{"RackFront", 0x3F6FA8, 0.4};
inline constexpr Finish kEmulated{"EmulatedRack", 0xD6249F, 0.5};
inline constexpr Finish kGreen{"Green", 0x1FBF5B, 0.4};
inline constexpr Finish kAmber{"Amber", 0xFFA400, 0.4};
inline constexpr Finish kRed{"Red", 0xC9302C, 0.4};

// A solid that covers the ground, from one height to another.
Solid block(const Finish& finish, const Rect& ground, double bottom, double top,
            Solid::Form form = Solid::Form::kBox);
Rect around(Point centre, double width, double depth);
// Smaller by `margin` on each side, but never to less than half.
Rect inset(const Rect& rect, double margin);

Model rack_model(const RackType& type);

// After the racks, a scene's models are these, in this order.
enum Fixture : std::size_t {
  kGenerator,
  kCooler,
  kTransformer,
  kTank,
  kOak,
  kBirch,
  kWhiteCar,
  kBlueCar,
  kRedCar
};
std::vector<Model> fixture_models();

}  // namespace cnuas::predict::facility
