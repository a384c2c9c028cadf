// Racks side by side, the switches that stand in none above them, and the cables between them all.
import "./racks.css";
import { useMemo } from "preact/hooks";
import type { Layout, PortAt, Rack, Switch } from "../lab/layout";
import { lookOf, worstOf } from "../lab/traffic";
import { href } from "../shell/address";
import { type Box, cablePath, elevationOf, middle, socketsOf, WIDTH } from "./geometry";
import { planFloor } from "./plan";
import { LANES, portLooks, RackCloseUp, RackFromAfar, type Scene, shortened } from "./rack";

interface FloorProps {
  lab: Layout;
  racks: Rack[];
  scene: Scene;
}

/** The cables between each two switches, which are drawn as one. */
function bundles(lab: Layout): [PortAt, PortAt][][] {
  const found = new Map<string, [PortAt, PortAt][]>();
  for (const link of lab.links) {
    const key = [link[0].switch, link[1].switch].sort().join(" ");
    found.set(key, [...(found.get(key) ?? []), link]);
  }
  return [...found.values()];
}

/** A cable to a switch that is not in the picture ends in the air, at its name. */
export function CloseUpFloor({ lab, racks, scene }: FloorProps) {
  const pitch = WIDTH + 2 * LANES + 50;
  const elevations = racks.map((rack) => elevationOf(rack, true));
  const socketAt = (at: PortAt): [number, number] | undefined => {
    const index = racks.findIndex(({ name }) => name === at.switch);
    const [rack, elevation] = [racks[index], elevations[index]];
    const socket = rack && elevation && socketsOf(elevation.rdmaSwitch, rack.switch.peers.length)[at.port];
    return socket && [index * pitch + middle(socket)[0], socket.y];
  };
  const cables = lab.links
    .map(([from, to]) => (socketAt(from) ? { from, to } : { from: to, to: from }))
    .filter(({ from }) => socketAt(from));
  const rise = (index: number) => -22 - (index * 40) / Math.max(4, cables.length);
  const height = Math.max(...elevations.map((each) => each.height));
  return (
    <svg class="floor close-up" viewBox={`${-LANES - 10} -76 ${racks.length * pitch - 30} ${height + 140}`}>
      <title>{racks.map(({ name }) => `Rack ${name}`).join(", ")}</title>
      {racks.map((rack, index) => {
        const elevation = elevations[index];
        const beyond = new Set(
          cables.filter((c) => c.from.switch === rack.name && !socketAt(c.to)).map((c) => c.to.switch),
        );
        return (
          <g key={rack.name} transform={`translate(${index * pitch})`}>
            {elevation && <RackCloseUp rack={rack} elevation={elevation} scene={scene} />}
            {beyond.size > 0 && (
              <text class="detail beyond" x={WIDTH} y={-58}>
                to {beyond.size > 2 ? `${beyond.size} other switches` : `switch ${[...beyond].join(" and ")}`}
              </text>
            )}
          </g>
        );
      })}
      <g class="rdma">
        {cables.map(({ from, to }, index) => {
          const [start = [0, 0], end] = [socketAt(from), socketAt(to)];
          const points: [number, number][] = end
            ? [start, [start[0], rise(index)], [end[0], rise(index)], end]
            : [start, [start[0], -38]];
          const look = lookOf(scene.traffic.at(from));
          return (
            <path
              key={`${from.switch}:${from.port}`}
              class={`cable trunk ${look}`}
              d={cablePath(points, 26)}
            />
          );
        })}
      </g>
    </svg>
  );
}

function LoneSwitch({ device, box, scene }: { device: Switch; box: Box; scene: Scene }) {
  const [x, y] = middle(box);
  const look = worstOf(portLooks(device, scene.traffic));
  return (
    <a class="lone" href={href("switches", device.name)} aria-label={`Switch ${device.name}`}>
      <title>{`Switch ${device.name}`}</title>
      <rect class={`tile ${look}`} {...box} rx={30} />
      <text class={look} x={x} y={y}>
        {shortened(device.name, Math.floor(box.width / 75))}
      </text>
    </a>
  );
}

function curve(from: Box, to: Box): string {
  const [upper, lower] = from.y <= to.y ? [from, to] : [to, from];
  const [x1, y1, x2, y2] = [middle(upper)[0], upper.y + upper.height, middle(lower)[0], lower.y];
  const leaves = upper.height > 0 ? 400 : -380;
  return `M${x1} ${y1}C${x1} ${y1 + leaves} ${x2} ${y2 - 380} ${x2} ${y2}`;
}

export function WholeFloor({ lab, racks, scene }: FloorProps) {
  const { boxes, width, height } = useMemo(() => planFloor(lab), [lab]);
  const cables = useMemo(
    () =>
      bundles(lab).map((bundle) => {
        const [from, to] = (bundle[0] ?? []).map((end) => boxes.get(end.switch));
        return { ends: bundle.map(([end]) => end), path: from && to && curve(from, to) };
      }),
    [lab, boxes],
  );
  const lone = [...lab.switches.values()].filter(({ name }) => !lab.racks.has(name));
  return (
    <svg class="floor whole rdma" viewBox={`0 0 ${width} ${height}`}>
      <title>All racks and switches</title>
      {cables.map(({ ends, path }) => (
        <path
          key={path}
          class={`cable ${worstOf(ends.map((end) => lookOf(scene.traffic.at(end))))}`}
          d={path}
        />
      ))}
      {lone.map((device) => {
        const box = boxes.get(device.name);
        return box && <LoneSwitch key={device.name} device={device} box={box} scene={scene} />;
      })}
      {racks.map((rack) => (
        <g key={rack.name} transform={`translate(${boxes.get(rack.name)?.x} ${boxes.get(rack.name)?.y})`}>
          <RackFromAfar rack={rack} elevation={elevationOf(rack, false)} scene={scene} />
        </g>
      ))}
    </svg>
  );
}
