import type { ComponentChildren, JSX } from 'preact';
import { useState, useEffect } from 'preact/hooks';
import type { JobRef, RunRef } from '../../../lib/engine/rules/records.ts';
import type { JobState } from '../../../lib/engine/rules/status.ts';
import { STATES } from '../../api/urgency.ts';
import type { Span } from '../../api/views.ts';
import { formatAge, formatCount, formatMoment } from './format.ts';
import { linkTo } from './route.ts';

type Shown = JobState | Span['outcome'];

/** Each state has a sign of its own, as well as a colour. */
export function Mark({ state }: { state: Shown }): JSX.Element {
  return <span class={`mark ${state}`} role="img" aria-label={state} title={state} />;
}

export function Badge({ state, count }: { state: Shown; count?: number }): JSX.Element {
  return (
    <span class={`badge ${state}`}>
      <span class={`mark ${state}`} />
      {count === undefined ? state : `${formatCount(count)} ${state}`}
    </span>
  );
}

export function Tally({ jobs }: { jobs: { state: JobState }[] }): JSX.Element {
  const counts = STATES.map((state) => ({ state, count: jobs.filter((job) => job.state === state).length }));
  return <div class="tally">{counts.map((one) => one.count > 0 && <Badge key={one.state} {...one} />)}</div>;
}

export function Age({ at }: { at: number }): JSX.Element {
  return (
    <time dateTime={new Date(at).toISOString()} title={formatMoment(at)}>
      {formatAge(at, Date.now())}
    </time>
  );
}

/** Shows the job's pipeline and run too, unless they are those of `from`. */
export function JobLink({ to, from }: { to: JobRef; from?: RunRef }): JSX.Element {
  const isNear = from?.pipeline === to.pipeline && from.run === to.run;
  return <a href={linkTo(to)}>{isNear ? to.job : `${to.pipeline} ${to.run} ${to.job}`}</a>;
}

export function Panel({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** The first few of a list, and the button that shows the rest. */
export function useFirst<T>(count: number, items: T[]): [shown: T[], more: JSX.Element | false] {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? items : items.slice(0, count);
  return [
    shown,
    shown.length < items.length && (
      <button class="quiet" onClick={() => setWhole(true)}>
        Show {formatCount(items.length - count)} more
      </button>
    ),
  ];
}

/** The current time. While `isTicking`, the component is drawn again every second. */
export function useNow(isTicking: boolean): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = isTicking ? setInterval(() => setTicks((ticks) => ticks + 1), 1000) : undefined;
    return () => clearInterval(timer);
  }, [isTicking]);
  return Date.now();
}
