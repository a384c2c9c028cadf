// The campus as three.js objects: one instanced mesh for each form, however large it is.
import {
  BoxGeometry,
  type BufferGeometry,
  Color,
  CylinderGeometry,
  InstancedMesh,
  Matrix4,
  MeshLambertMaterial,
  SphereGeometry,
} from "three";
import { type Campus, type Ground, loadColour, type Solid, shareOfRating, type Triple } from "./scene";

interface Piece {
  matrix: Matrix4;
  colour: Color;
}

const WHITE = new Color("white");
const GREY = new Color("#c4c8cc");

function isRoom({ centre: [east, north], size }: Solid, campus: Campus): boolean {
  const covers = ([x, y, width, depth]: Ground) =>
    east > x && east < x + width && north > y && north < y + depth;
  return Math.min(...size) > 1.5 && campus.buildings.some(({ ground }) => covers(ground));
}

function placed(centre: Triple, size: Triple): Matrix4 {
  return new Matrix4().makeScale(...size).setPosition(...centre);
}

function piecesOf(campus: Campus): Record<Solid["form"], Piece[]> {
  const pieces: Record<Solid["form"], Piece[]> = { box: [], cylinder: [], ball: [] };
  const add = (solid: Solid, frame: Matrix4) =>
    pieces[solid.form].push({
      matrix: placed(solid.centre, solid.size).premultiply(frame),
      colour: new Color(solid.colour),
    });
  for (const solid of campus.solids) {
    add(solid, new Matrix4());
    // Rooms are faded, since the yellow of a switch room would pass for an idle hall.
    if (isRoom(solid, campus)) pieces[solid.form].at(-1)?.colour.lerp(GREY, 0.7);
  }
  for (const model of campus.models) {
    for (const { origin, turned } of model.copies) {
      const frame = new Matrix4().makeRotationZ(turned ? Math.PI / 2 : 0).setPosition(...origin);
      for (const solid of model.solids) add(solid, frame);
    }
  }
  for (const hall of campus.buildings.flatMap((building) => building.halls)) {
    // From afar a rack is under a pixel, so the floor shows the load too.
    const [x, y, width, depth] = hall.ground;
    pieces.box.push({
      matrix: placed([x + width / 2, y + depth / 2, hall.floor], [width, depth, 0.4]),
      colour: new Color(loadColour(shareOfRating(hall))).lerp(WHITE, 0.08),
    });
    for (const row of hall.rows) {
      const colour = new Color(loadColour(row.power_w / row.rated_w));
      const [east, north, up] = row.first;
      for (let rack = 0; rack < row.racks; rack++)
        pieces.box.push({ matrix: placed([east + rack * row.pitch, north, up], row.size), colour });
    }
  }
  return pieces;
}

function meshOf(geometry: BufferGeometry, pieces: Piece[]): InstancedMesh {
  const mesh = new InstancedMesh(geometry, new MeshLambertMaterial(), pieces.length);
  pieces.forEach(({ matrix, colour }, index) => {
    mesh.setMatrixAt(index, matrix);
    mesh.setColorAt(index, colour);
  });
  mesh.castShadow = mesh.receiveShadow = true;
  return mesh;
}

export function campusMeshes(campus: Campus): InstancedMesh[] {
  const { box, cylinder, ball } = piecesOf(campus);
  return [
    meshOf(new BoxGeometry(), box),
    meshOf(new CylinderGeometry(0.5, 0.5, 1, 28).rotateX(Math.PI / 2), cylinder),
    meshOf(new SphereGeometry(0.5, 9, 6).rotateX(Math.PI / 2), ball),
  ];
}
