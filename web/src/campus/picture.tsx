// The canvas, with links over it that follow the camera.
import { useEffect, useRef, useState } from "preact/hooks";
import { serverUrl, wordsOf } from "../lab/rest";
import { href } from "../shell/address";
import { Empty } from "../widgets/page";
import { type Campus, type Ground, LOAD_COLOURS, type Triple } from "./scene";
import type { Viewer } from "./viewer";

/** three.js is larger than all the rest of the page, so it is a bundle of its own. */
function loadViewer(): Promise<typeof import("./viewer")> {
  return import(serverUrl("/campus/viewer.js"));
}

function Markers({ campus, viewer }: { campus: Campus; viewer: Viewer }) {
  const marker = (look: string, words: string, address: string, point: Triple) => {
    const place = viewer.project(point);
    return (
      place && (
        <a
          key={address}
          class={`campus-marker ${look}`}
          href={address}
          style={{ left: place[0], top: place[1] }}
        >
          {words}
        </a>
      )
    );
  };
  const racks = campus.buildings.flatMap(({ halls }) => halls.flatMap(({ emulated }) => emulated));
  return (
    <>
      {campus.buildings.map(({ name, ground: [x, y, width, depth], height }) =>
        marker("of-building", name, href("campus", name), [x + width / 2, y + depth, height]),
      )}
      {/* They lean apart, since from afar neighbouring racks are at one spot. */}
      {racks.map(({ rack, top }, index) =>
        marker(`of-rack ${index % 2 ? "" : "leftward"}`, `Rack ${rack}`, href("racks", rack), top),
      )}
    </>
  );
}

export function Picture({ campus, ground }: { campus: Campus; ground: Ground }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const [viewer, setViewer] = useState<Viewer>();
  const [frames, setFrames] = useState(0);
  const [problem, setProblem] = useState<string>();

  useEffect(() => {
    let made: Viewer | undefined;
    loadViewer()
      .then(({ Viewer }) => {
        if (!canvas.current) return;
        made = new Viewer(canvas.current, campus, () => setFrames((count) => count + 1));
        setViewer(made);
      })
      .catch((error) => setProblem(wordsOf(error)));
    return () => made?.dispose();
  }, [campus]);
  useEffect(() => viewer?.show(ground), [viewer, ground]);

  if (problem) return <Empty>The campus cannot be drawn, which needs WebGL: {problem}</Empty>;
  return (
    <figure class="campus-picture">
      <canvas
        ref={canvas}
        tabIndex={0}
        aria-label="The campus in 3D. Arrow keys move it, and with Shift turn it."
      />
      {viewer && frames > 0 && <Markers campus={campus} viewer={viewer} />}
      <figcaption>
        <span>
          Load 0%
          <i style={{ background: `linear-gradient(to right, ${LOAD_COLOURS.join(",")})` }} />
          100% of rating
        </span>
        <span class="quiet">Drag to move, right-drag to turn, scroll to zoom</span>
      </figcaption>
    </figure>
  );
}
