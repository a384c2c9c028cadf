import "./faceplate.css";
import type { Look } from "../lab/traffic";

export interface Cage {
  look: Look;
  /** What is plugged in. */
  caption: string;
  /** Its state in words. */
  state: string;
  href: string;
}

interface FaceplateProps {
  name: string;
  model: string;
  fabric: "rdma" | "peer";
  cages: Cage[];
  chosen?: number;
}

/** The front of a switch. Each port is a link. */
export function Faceplate({ name, model, fabric, cages, chosen }: FaceplateProps) {
  return (
    <div class={`faceplate ${fabric}`}>
      <div class="plate-name">
        <b>{name}</b>
        <small>{model}</small>
      </div>
      <div class="cages">
        {cages.map((cage, port) => (
          <a
            key={cage.href}
            class={`cage ${cage.look}`}
            href={cage.href}
            aria-label={`Port ${port}, ${cage.caption}, ${cage.state}`}
            title={`${cage.caption}: ${cage.state}`}
            aria-current={port === chosen ? "true" : undefined}
          >
            <span class="cage-number">{port}</span>
            <span class="cage-mouth">{cage.look === "cut" && "✕"}</span>
            <span class="cage-caption">{cage.caption}</span>
          </a>
        ))}
      </div>
    </div>
  );
}
