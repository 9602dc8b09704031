import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { isDone } from '../../../lib/engine/rules/job-record.ts';
import { isBroken, STATES } from '../../api/urgency.ts';
import type { Grid, PipelineSummary } from '../../api/views.ts';
import { ActButton, AskButton, Dialog } from '../shared/actions.tsx';
import { useView } from '../shared/api.ts';
import { Badge } from '../shared/components.tsx';
import { BackfillDialog, RunAgainDialog } from '../shared/dialogs.tsx';
import { FilterBar, matches, NO_FILTER } from '../shared/filter.tsx';
import { counted } from '../shared/format.ts';
import { Frame } from '../shared/frame.tsx';
import { Schedule, Tags } from '../shared/pipelines.tsx';
import { linkTo } from '../shared/route.ts';
import { GridTable } from './grid-table.tsx';

const isPartial = ({ columns }: Grid): boolean => columns.some(({ notSucceeded }) => !notSucceeded);

export function GridPage({ pipeline, page }: { pipeline: string; page: number }): JSX.Element {
  return (
    <Frame place={{ pipeline }} live={useView('grid', { pipeline, page }, isPartial)}>
      {({ view: grid }) => (
        <>
          <Heading {...grid.pipeline} />
          <Body grid={grid} page={page} />
        </>
      )}
    </Frame>
  );
}

function Heading(summary: PipelineSummary): JSX.Element {
  const { pipeline, paused, backfill, jobs, latestDue } = summary;
  const pause = (
    <Dialog title={`Pause ${pipeline}?`} verb="Pause" action={{ kind: 'pause', pipeline }}>
      <p>The schedule and any backfill open no more runs until it is resumed. Open runs go on.</p>
    </Dialog>
  );
  const stop = (
    <Dialog title="Cancel the backfill?" verb="Cancel the backfill" action={{ kind: 'cancel-backfill', pipeline }}>
      <p>No more of its runs are opened, and those under way are cancelled.</p>
    </Dialog>
  );
  return (
    <>
      <div class="heading">
        <div>
          <h1>
            {pipeline} <Tags {...summary} />
          </h1>
          <p class="muted">
            {counted(jobs, 'job')} · <Schedule {...summary} />
          </p>
        </div>
        <div class="buttons">
          <AskButton dialog={<RunAgainDialog pipeline={pipeline} run={latestDue} />}>{`Run ${latestDue}`}</AskButton>
          <AskButton dialog={<BackfillDialog {...summary} />}>Backfill</AskButton>
          {paused ? (
            <ActButton primary action={{ kind: 'resume', pipeline }}>
              Resume
            </ActButton>
          ) : (
            <AskButton dialog={pause}>Pause</AskButton>
          )}
        </div>
      </div>
      {backfill && (
        <div class="banner running">
          <span>
            {backfill.by} is backfilling {backfill.from} to {backfill.to}: {backfill.finished} ended,{' '}
            {backfill.troubled} of them in trouble, {backfill.active.length} under way.
          </span>
          <AskButton dialog={stop}>Cancel</AskButton>
        </div>
      )}
    </>
  );
}

function Body({ grid, page }: { grid: Grid; page: number }): JSX.Element {
  const [filter, setFilter] = useState(NO_FILTER);
  const { jobs, columns, hasOlder } = grid;
  const { pipeline } = grid.pipeline;
  const isUnfinished = (row: number): boolean =>
    columns.some(({ notSucceeded }) => !isDone({ state: notSucceeded?.[row] ?? 'succeeded' }));
  const rows = [...jobs.keys()].filter(
    (row) => matches(jobs[row]!, filter.text) && (!filter.onlyUnfinished || isUnfinished(row)),
  );
  const broken = new Set(
    rows.filter((row) => columns.some(({ notSucceeded }) => isBroken({ state: notSucceeded?.[row] }))),
  );
  // Broken jobs go first, or they would be out of sight among hundreds of rows.
  rows.sort((a, b) => Number(broken.has(b)) - Number(broken.has(a)));
  const seen = new Set(['succeeded', ...columns.flatMap(({ notSucceeded = {} }) => Object.values(notSucceeded))]);
  return (
    <section class="panel fill">
      <header>
        <FilterBar filter={filter} onChange={setFilter} />
        <div class="tally">{STATES.map((state) => seen.has(state) && <Badge key={state} state={state} />)}</div>
        {page > 0 && <a href={linkTo({ pipeline }, { page: page - 1 })}>← Newer</a>}
        {hasOlder && <a href={linkTo({ pipeline }, { page: page + 1 })}>Older →</a>}
      </header>
      {columns.length === 0 && <p class="empty">There are no {page > 0 ? 'older runs' : 'runs yet'}.</p>}
      {columns.length > 0 &&
        (rows.length === 0 ? <p class="empty">No job matches.</p> : <GridTable grid={grid} rows={rows} />)}
    </section>
  );
}
