// The pieces that every view is made of.
import "./widgets.css";
import type { ComponentChildren } from "preact";

interface Parent {
  children?: ComponentChildren;
}

interface HeadingProps extends Parent {
  title: string;
  /** The list that this is one of: its title and address. */
  within?: [string, string];
  note?: ComponentChildren;
}

/** Its children are the view's controls. */
export function Heading({ title, within, note, children }: HeadingProps) {
  return (
    <header class="heading">
      <h1>
        {within && (
          <>
            <a href={within[1]}>{within[0]}</a>
            <span class="quiet"> / </span>
          </>
        )}
        {title}
      </h1>
      <p class="quiet">{note}</p>
      <div class="controls">{children}</div>
    </header>
  );
}

export function Card({ title, aside, children }: Parent & { title?: string; aside?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          <div class="controls">{aside}</div>
        </header>
      )}
      {children}
    </section>
  );
}

/** A wide column, and a narrow one beside it. */
export function Columns({ side, children }: Parent & { side: ComponentChildren }) {
  return (
    <div class="columns">
      <div>{children}</div>
      <div>{side}</div>
    </div>
  );
}

export function Empty({ children }: Parent) {
  return <div class="empty">{children}</div>;
}

export type Tone = "good" | "warn" | "bad" | "idle";

/** Colour never stands alone: the children say the same in words. */
export function State({ tone, children }: Parent & { tone: Tone }) {
  return <span class={`state ${tone}`}>{children}</span>;
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value !== undefined && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** `share` is from 0 to 1, and the children give the figure. */
export function Meter({ share, children }: Parent & { share: number }) {
  return (
    <span class="meter">
      <span aria-hidden="true">
        <i style={{ width: `${Math.round(100 * Math.min(1, share))}%` }} />
      </span>
      {children}
    </span>
  );
}

/** The product's messages put commands between backticks. */
export function Prose({ text }: { text: string }) {
  return <>{text.split("`").map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}
