import { isWrite } from '../../sql/effects/effect.ts';
import type { Calendar, RunSelector } from '../../time/calendar.ts';
import type { Place } from '../../user-error.ts';
import type { ParsedJob } from '../jobs/parsed-job.ts';
import type { Definition, HiddenEffect, ParsedCheck, Use } from '../jobs/uses.ts';
import type { Job, Manifest } from '../manifest.ts';
import type { Findings } from '../problems.ts';
import type { Renamer } from '../sql-text.ts';
import { deployedDefinitions } from './deployed-definitions.ts';
import type { StatedOutsideWait } from './outside-waits.ts';

/** A pipeline in the graph: compiled from files, or known from a catalogue. */
export interface PipelineNode {
  name: string;
  calendar: Calendar;
  /** The user chose it. The others are loaded only so that they can be waited for. */
  selected: boolean;
  findings: Findings;
  /** Its pipeline.yaml has a mistake, so its calendar is a guess. */
  broken: boolean;
  nodes: Map<string, JobNode>;
  /** The ids of the jobs that are turned off. */
  off?: string[];
}

type Replacement = 'keeps' | 'may replace' | 'replaces';

interface JobWait {
  runs: RunSelector;
  place: () => Place;
}

/** A job in the graph. All table names in it are canonical (see `Names.identify`). */
export interface JobNode {
  id: string;
  pipeline: PipelineNode;
  /** Absent for a job that is known only from its deployed manifest. */
  parsed: ParsedJob | undefined;
  /** Set for a job that is known only from its deployed manifest. */
  deployed?: Job;
  place: () => Place;
  /** Its own uses and those of the routines that it calls, in order. */
  uses: Use[];
  /** What it reads through views. */
  indirect: Use[];
  mentions: Use[];
  definitions: Definition[];
  hidden: HiddenEffect[];
  /** The tables that it writes, each with what becomes of the earlier rows. */
  writes: Map<string, Replacement>;
  /** The jobs that it follows in the same run, each with the place that causes the edge. */
  upstream: Map<JobNode, () => Place>;
  waits: Map<JobNode, JobWait>;
  /** The jobs that it does not wait for in its own period, because of `runs: none` or negative offsets. */
  detached: JobNode[];
  /** Those of `waits` that only its checks need. */
  checkWaits: Set<JobNode>;
  /**
   * The checks that it carries out. `owner` declares the check, which is skipped while a table in `needs` does not
   * exist.
   */
  checks: { check: ParsedCheck; owner: JobNode; needs: string[] }[];
  /** Its own checks that are dropped, because they read a table whose job is turned off. */
  droppedChecks: Set<ParsedCheck>;
  flags: string[];
  outside: StatedOutsideWait[];
  /** Its index in an order in which all jobs can run. */
  position: number;
  level: number;
  periodTables: string[];
  periodInputs: JobNode[];
  /** It uses a table that each run rebuilds in several steps, or rows that several runs do. */
  seesRebuilding: boolean;
  /** It writes a period's rows and picks them by the live clock. */
  picksByClock: boolean;
}

function newNode(id: string, pipeline: PipelineNode, parsed: ParsedJob | undefined, place: () => Place): JobNode {
  const node: JobNode = {
    id,
    pipeline,
    parsed,
    place,
    uses: [],
    indirect: [],
    mentions: [],
    definitions: [],
    hidden: [],
    writes: new Map(),
    upstream: new Map(),
    waits: new Map(),
    detached: [],
    checkWaits: new Set(),
    checks: [],
    droppedChecks: new Set(),
    flags: [],
    outside: [],
    position: -1,
    level: 0,
    periodTables: [],
    periodInputs: [],
    seesRebuilding: false,
    picksByClock: false,
  };
  pipeline.nodes.set(id, node);
  return node;
}

export function nodeOfJob(parsed: ParsedJob, pipeline: PipelineNode, identify: Renamer): JobNode {
  const identified = (uses: Use[]): Use[] =>
    uses
      .filter(({ kind }) => kind !== 'dataset')
      .map((use) => {
        const name = identify(use.name, use.kind);
        return name === use.name ? use : { ...use, name };
      });
  const node = newNode(parsed.origin.id, pipeline, parsed, parsed.origin.placeOf);
  const uses = identified(parsed.uses);
  const isWritten = ({ name }: Use): boolean => uses.some((use) => isWrite(use) && use.name === name);
  node.uses = uses.filter((use) => !(use.isCheckedTable && isWritten(use)));
  node.hidden = parsed.hidden.slice();
  // Only procedure bodies have `mentions`, so a job with no definitions has none.
  if (parsed.definitions.length === 0) return node;
  node.mentions = identified(parsed.mentions);
  node.definitions = parsed.definitions.map((one) => ({
    ...one,
    name: identify(one.name, 'table'),
    uses: identified(one.uses),
  }));
  return node;
}

/** Its jobs' edges are added by `linkCatalogued`, once every pipeline is known. */
export function pipelineOfManifest(
  { pipeline: pipelineName, calendar, jobs }: Manifest,
  findings: Findings,
): PipelineNode {
  const pipeline: PipelineNode = {
    name: pipelineName,
    calendar,
    selected: false,
    findings,
    broken: false,
    nodes: new Map(),
  };
  for (const job of jobs) {
    const place = (): Place => ({ file: `${job.file} of the deployed pipeline ${pipelineName}` });
    const node = newNode(job.id, pipeline, undefined, place);
    node.deployed = job;
    node.writes = new Map(job.writes.map((table) => [table, 'keeps']));
    node.periodTables = job.periodTables ?? [];
    node.definitions = deployedDefinitions(job, calendar, place);
  }
  return pipeline;
}

export function linkCatalogued({ pipeline, jobs }: Manifest, pipelines: Map<string, PipelineNode>): void {
  const { nodes } = pipelines.get(pipeline)!;
  for (const job of jobs) {
    const node = nodes.get(job.id)!;
    for (const id of job.upstream) node.upstream.set(nodes.get(id)!, node.place);
    for (const wait of job.waits) {
      const other = wait.kind === 'job' && pipelines.get(wait.pipeline)?.nodes.get(wait.job);
      if (other) node.waits.set(other, { runs: wait.runs, place: node.place });
    }
  }
}

export function fullId({ pipeline, id }: JobNode): string {
  return `${pipeline.name}/${id}`;
}

export function mayReplace({ writes }: JobNode, table: string): boolean {
  return (writes.get(table) ?? 'keeps') !== 'keeps';
}

/** Its own uses, and then those through views. */
export const allUses = ({ uses, indirect }: JobNode): Use[] => [...uses, ...indirect];
