import "./shell.css";
import type { ComponentType } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { type Layout, layout } from "../lab/layout";
import { connection } from "../lab/live";
import { serverUrl } from "../lab/rest";
import { useSignal } from "../lab/signal";
import { Empty } from "../widgets/page";
import { Toasts } from "../widgets/toasts";
import { address, href } from "./address";
import { Jump } from "./jump";
import { LostHosts, Outage, StatusLight } from "./outage";
import { ThemeButton } from "./theme";

export interface ViewProps {
  /** The words of the address after the view's own. */
  path: string[];
}

export interface LabViewProps extends ViewProps {
  lab: Layout;
}

export type View = {
  /** The first word of its addresses. */
  word: string;
  title: string;
  /** Beside the title in its tab, such as a count. */
  badge?: ComponentType;
  /** A hook that says whether it has a tab. Without one, it always has. */
  useOffered?: () => boolean;
} & ({ withLab: ComponentType<LabViewProps> } | { alone: ComponentType<ViewProps> });

const always = () => true;

function Tab({ view, current }: { view: View; current: boolean }) {
  const useOffered = view.useOffered ?? always;
  if (!useOffered()) return null;
  return (
    <a href={href(view.word)} aria-current={current ? "page" : undefined}>
      {view.title}
      {view.badge && <view.badge />}
    </a>
  );
}

// What was last seen of a lab that has gone stays, greyed and out of reach, under words that say so.
function LabView({ component: Component, path }: ViewProps & { component: ComponentType<LabViewProps> }) {
  const lab = useSignal(layout);
  const isStale = useSignal(connection).state !== "up";
  return (
    <>
      <Outage hasPicture={lab !== undefined} />
      {!isStale && <LostHosts />}
      <div class={isStale ? "view stale" : "view"} inert={isStale}>
        {lab && <Component lab={lab} path={path} />}
      </div>
    </>
  );
}

export function App({ views }: { views: View[] }) {
  const [word = views[0]?.word, ...path] = useSignal(address);
  const view = views.find((each) => each.word === word);
  const main = useRef<HTMLElement>(null);
  const subject = path[0];

  // The link that was followed has gone, and the keyboard would otherwise start again from the top.
  const isFirst = useRef(true);
  useEffect(() => {
    document.title = [subject, view?.title, "Cnuas"].filter(Boolean).join(" · ");
    if (!isFirst.current && document.activeElement?.closest("nav") == null) {
      main.current?.focus({ preventScroll: true });
    }
    isFirst.current = false;
    scrollTo(0, 0);
  }, [view, subject]);

  return (
    <>
      <header class="top">
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <span class="brand">
          <svg viewBox="0 0 16 16" aria-hidden="true">
            <path d="M2 3h12M2 8h12M2 13h12" />
          </svg>
          Cnuas
        </span>
        <nav aria-label="Views">
          {views.map((each) => (
            <Tab key={each.word} view={each} current={each === view} />
          ))}
        </nav>
        <Jump />
        <StatusLight />
        <a class="quiet" href={serverUrl("/openapi.json")} title="The OpenAPI document">
          API
        </a>
        <ThemeButton />
      </header>
      <main ref={main} tabIndex={-1}>
        {!view && <Empty>There is no such view. Choose one above.</Empty>}
        {view && "withLab" in view && <LabView component={view.withLab} path={path} />}
        {view && "alone" in view && (
          <div class="view">
            <view.alone path={path} />
          </div>
        )}
      </main>
      <Toasts />
    </>
  );
}
