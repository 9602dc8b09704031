import { setTimeout as sleep } from 'node:timers/promises';
import { skippedGroup } from '../../lib/engine/rules/keys.ts';
import type { RunRecord } from '../../lib/engine/rules/records.ts';
import type { JobState } from '../../lib/engine/rules/status.ts';
import type { Picture } from '../cache/run-cache.ts';
import type { Grid, GridColumn } from '../api/views.ts';
import { readPipeline, summarise } from './summaries.ts';

const RUNS_PER_PAGE = 90;
/** Columns that take longer are left for the page's next request, by when they will have been read. */
const PATIENCE_MS = 300;

/** The rows are the current revision's jobs. Page 0 has the newest runs. */
export async function readGrid(picture: Picture, name: string, page: number): Promise<Grid> {
  const end = (page + 1) * RUNS_PER_PAGE;
  const [pipeline, { graph }, runs] = await Promise.all([
    readPipeline(picture, name),
    picture.pipeline(name),
    picture.recentRuns(name, end + 1),
    picture.mirror.load({ group: skippedGroup(name) }),
  ]);
  const jobs = graph.manifest.jobs.map(({ id }) => id);
  const impatience = sleep(PATIENCE_MS, undefined, { ref: false });
  const columns = runs.slice(end - RUNS_PER_PAGE, end).map(async (run): Promise<GridColumn> => {
    const summary = await summarise(picture, run);
    return { ...summary, exceptions: await Promise.race([exceptionsOf(picture, run, jobs), impatience]) };
  });
  return { pipeline, jobs, columns: await Promise.all(columns), hasOlder: runs.length > end };
}

async function exceptionsOf(picture: Picture, run: RunRecord, jobs: string[]): Promise<GridColumn['exceptions']> {
  const [graph, statuses] = await Promise.all([picture.graph(run.pipeline, run.revision), picture.statuses(run)]);
  const states = new Map(statuses?.map(({ id, state }) => [id, state]));
  const exceptions: Record<number, JobState | null> = {};
  jobs.forEach((id, row) => {
    const state = graph.job(id) ? (states.get(id) ?? 'succeeded') : null;
    if (state !== 'succeeded') exceptions[row] = state;
  });
  return exceptions;
}
