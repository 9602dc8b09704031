// Finds the tables whose earlier rows would stay as the old SQL made them, and the backfills that rebuild them.
import { fullName } from '../../lib/compiler/edits/history.ts';
import { Graph } from '../../lib/compiler/graph.ts';
import { type Job, type Manifest, usesIncremental } from '../../lib/compiler/manifest.ts';
import type { PlannedJob } from '../../lib/compiler/plan/plan.ts';
import { isRefreshable, replacesItsPeriod } from '../../lib/engine/rules/refresh.ts';
import { isIncrementalScript, noteOnScript, noteOnSpared } from '../../lib/frontends/full-refresh.ts';
import { commandLine, type CommandContext } from '../../lib/frontends/remedies.ts';
import { runAt } from '../../lib/time/runs.ts';
import type { Compared } from './compare.ts';
import { FIRST_RUN, type History } from './history.ts';
import { builtUpTables, outdatesRows } from './outdated.ts';
import type { PlannedStop } from './stops.ts';

export interface PlannedBackfill {
  pipeline: string;
  tables: string[];
  /** To be run in this order. None if no backfill would change the tables. */
  commands: string[];
  notes: string[];
}

const jobsIn = (planned: PlannedJob[]): Job[] => planned.map(({ job }) => job);

const idsOf = (jobs: Job[]): string[] => jobs.map(({ id }) => id);

const isHistory = ({ action }: Job): boolean => action.kind === 'select' && action.write.mode === 'history';

/** Running its periods again would leave rows that the new SQL does not give. */
const needsRefresh = (job: Job): boolean =>
  isRefreshable(job) &&
  !isHistory(job) &&
  (!replacesItsPeriod(job) || (job.action.kind === 'select' && usesIncremental(job.action)));

function notesOn(jobs: Job[], outdated: Job[], isRefresh: boolean): string[] {
  const unsafe = jobs
    .filter(({ repeatable, amends }) => !repeatable && !amends)
    .filter((job) => !(isRefresh && isRefreshable(job)));
  const ofHistory = 'keeps its old versions. Each row that the change alters gets a new version in the next run';
  return [
    ...outdated.filter(isHistory).map(({ id }) => `${id} ${ofHistory}.`),
    ...outdated.filter((job) => job.noRefresh && !isHistory(job)).map(noteOnSpared),
    ...unsafe.map(({ id }) => `${id} is not safe to repeat, so it goes stale. Undo what it has done, and add --force.`),
  ];
}

/** Those of `ids` that lie below none of the others. */
function topsOf(graph: Graph, ids: string[]): string[] {
  const below = graph.withDescendants(ids.flatMap((id) => graph.downstream(id)));
  return ids.filter((id) => !below.has(id));
}

const withAllBelow = (graph: Graph, ids: string[]): string[] => topsOf(graph, ids).map((id) => `${id}+`);

interface Refresh {
  /** The jobs whose tables are to be built anew. */
  ids: string[];
  flags: string[];
  /** Whether a backfill with these flags must not select the job. */
  spares: (job: Job) => boolean;
}

/**
 * The options of each backfill that it takes to run `covered` again with a refresh. The jobs that it spares, and those
 * below them, follow in a plain backfill.
 */
function stepsOf(graph: Graph, covered: string[], refresh: Refresh): string[][] {
  const select = (terms: string[], ...flags: string[]): string[][] =>
    terms.length > 0 ? [['--select', terms.join(','), ...flags]] : [];
  const isRefreshed = (id: string): boolean => refresh.ids.includes(id);
  if (!covered.some(isRefreshed)) return select(withAllBelow(graph, covered));
  const spared = covered.filter((id) => refresh.spares(graph.job(id)!));
  const later = graph.withDescendants(spared);
  const aboveLater = graph.withAncestors([...later]);
  const first = covered.filter((id) => !later.has(id));
  const [alone, free] = [true, false].map((isAbove) => first.filter((id) => aboveLater.has(id) === isAbove));
  const last = graph.withDescendants(refresh.ids.filter((id) => later.has(id)));
  return [
    ...select([...alone!, ...withAllBelow(graph, free!)], ...(first.some(isRefreshed) ? refresh.flags : [])),
    ...select(withAllBelow(graph, spared)),
    ...stepsOf(
      graph,
      covered.filter((id) => last.has(id)),
      refresh,
    ),
  ];
}

/** The whole tables and views above `outdated` must be built first, and the jobs below those would go stale. */
function coveredBy(graph: Graph, planned: PlannedJob[], outdated: Job[]): Job[] {
  const above = graph.withAncestors(idsOf(outdated));
  const rebuilt = planned.flatMap(({ job, tables }) => (above.has(job.id) && tables.length > 0 ? job.id : []));
  const below = graph.withDescendants(rebuilt);
  return graph.manifest.jobs.filter(({ id }) => below.has(id));
}

type Advice = { steps: string[][]; notes: string[] };

/** For tables whose rows belong to periods. A full refresh would throw a history's versions away for good. */
function overAllPeriods(
  graph: Graph,
  covered: Job[],
  outdated: PlannedJob[],
  isStopped: (job: Job) => boolean,
): Advice {
  const spares = (job: Job): boolean => isHistory(job) || job.noRefresh === true;
  const refreshed = outdated.filter(
    ({ job, change }) =>
      !spares(job) && ((change !== 'added' && needsRefresh(job)) || (isRefreshable(job) && isStopped(job))),
  );
  return {
    steps: stepsOf(graph, idsOf(covered), { ids: idsOf(jobsIn(refreshed)), flags: ['--full-refresh'], spares }),
    notes: notesOn(covered, jobsIn(outdated), refreshed.length > 0),
  };
}

/** For tables that one run builds anew. That takes --force, which must reach no other table's rows. */
function inOnePeriod(graph: Graph, planned: PlannedJob[], outdated: Job[]): Advice {
  const rebuilt = outdated.filter(({ noRefresh }) => !noRefresh);
  const covered = coveredBy(graph, planned, rebuilt);
  const ids = idsOf(rebuilt.filter(isRefreshable));
  const spares = (job: Job): boolean => !ids.includes(job.id) && (isRefreshable(job) || !job.repeatable);
  return {
    steps: stepsOf(graph, idsOf(covered), { ids, flags: ['--full-refresh', '--force'], spares }),
    notes: [
      ...rebuilt.filter(isIncrementalScript).map(noteOnScript),
      ...(rebuilt.length > 0 ? ['A table that is built anew has only the rows that its sources still give.'] : []),
      ...notesOn(covered, outdated, false),
    ],
  };
}

function backfillsOf(
  manifest: Manifest,
  planned: PlannedJob[],
  history: History,
  stops: PlannedStop[],
  context: CommandContext,
): PlannedBackfill[] {
  const { pipeline, calendar } = manifest;
  const { before, next } = history.comparison;
  const { ran } = before.find((past) => past.manifest.pipeline === pipeline) ?? {};
  if (!ran) return [];
  const kept = new Set(next.flatMap(({ keeps }) => keeps));
  const tablesOf = ({ tables }: PlannedJob): string[] =>
    tables.flatMap((table) => (kept.has(table.name) && outdatesRows(table) ? table.name : []));
  // A change of calendar that stops has commands of its own, and one that does not leaves the old periods right.
  const edited = planned.filter(
    ({ edits, causes, change }) => change === 'added' || edits.length > 0 || String(causes) !== 'the calendar',
  );
  const byPeriod = edited.filter((one) => tablesOf(one).length > 0);
  const builtUp = edited.filter((one) => builtUpTables(one, kept).length > 0);

  const graph = new Graph(manifest);
  const covered = coveredBy(
    graph,
    planned,
    jobsIn(byPeriod).filter((job) => !isHistory(job)),
  );
  // The backfill of all periods refreshes the built-up tables that it reaches anyway.
  const along = builtUp.filter(({ job }) => idsOf(covered).includes(job.id) && isRefreshable(job));
  const [ofAll, ofOne] = [[...byPeriod, ...along], builtUp.filter((one) => !along.includes(one))];
  const isStopped = ({ id }: Job): boolean =>
    stops.some((stop) => stop.kind === 'stop' && fullName({ pipeline, id }) === `${stop.pipeline}/${stop.job}`);
  const first = history.assumedStart(pipeline) === FIRST_RUN ? FIRST_RUN : runAt(calendar, ran.from).id;
  const last = runAt(calendar, ran.until - 1).id;
  const backfill = (outdated: PlannedJob[], from: string, { steps, notes }: Advice): PlannedBackfill => ({
    pipeline,
    tables: [...new Set(outdated.flatMap((one) => [...tablesOf(one), ...builtUpTables(one, kept)]))],
    commands: steps.map((words) =>
      commandLine(['backfill', context.pathOf(pipeline), '--from', from, '--to', last, ...words], context),
    ),
    notes,
  });
  return [
    backfill(ofAll, first, overAllPeriods(graph, covered, ofAll, isStopped)),
    backfill(ofOne, last, inOnePeriod(graph, planned, jobsIn(ofOne))),
  ].filter(({ tables }) => tables.length > 0);
}

/** A pipeline comes after those that it reads. */
export function findBackfills(
  plan: Compared,
  history: History,
  stops: PlannedStop[],
  context: CommandContext,
): PlannedBackfill[] {
  const present = plan.jobs.filter(({ change }) => change !== 'removed');
  return [...new Set(present.map(({ manifest }) => manifest))].flatMap((manifest) => {
    const own = present.filter((one) => one.manifest === manifest);
    return backfillsOf(manifest, own, history, stops, context);
  });
}
