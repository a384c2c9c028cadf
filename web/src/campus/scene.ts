// The campus as src/predict/facility/web_scene.h describes it. Lengths are metres: x east, y north and z up.
import type { SceneBuilding, SceneCampus, SceneHall, SceneSolid } from "../../results";

export type Campus = SceneCampus;
export type Building = SceneBuilding;
export type Hall = SceneHall;
export type Solid = SceneSolid;
export type Load = Campus | Building | Hall;
export type Triple = Solid["centre"];
/** x, y, width and depth. */
export type Ground = Campus["ground"];

export function shareOfRating(load: Load): number {
  return load.it_w > 0 ? load.operating_it_w / load.it_w : 0;
}

// From idle to full. It darkens all the way, so it also reads without colour vision.
export const LOAD_COLOURS = ["#fff3b0", "#fdc35a", "#f4792f", "#cf2f27", "#7a0d2b"];

/** As CSS, for a share from 0 to 1. */
export function loadColour(share: number): string {
  const place = Math.min(Math.max(share, 0), 0.9999) * (LOAD_COLOURS.length - 1);
  const channel = (shift: number) => {
    const [from = 0, to = 0] = LOAD_COLOURS.slice(Math.floor(place)).map(
      (colour) => (parseInt(colour.slice(1), 16) >> shift) & 0xff,
    );
    return Math.round(from + (to - from) * (place % 1));
  };
  return `rgb(${[16, 8, 0].map(channel).join(",")})`;
}
