// Which failures would only come again on a retry, and what a person has to do first.
import { reach, type Graph } from '../../compiler/graph.ts';
import { kindOf, type Job } from '../../compiler/manifest.ts';
import type { Failure, JobRecord } from './job-record.ts';
import { WAREHOUSE_ERROR } from './withheld.ts';

/** `query` is an error that either the SQL or the rows that it reads may be to blame for. */
export type Fault =
  | 'checks'
  | 'table'
  | 'column'
  | 'sql'
  | 'query'
  | 'view'
  | 'code'
  | 'timeout'
  | 'bytes'
  | 'access'
  | 'quota'
  | 'unsupported';

/** What must be fixed before a retry. It holds none of the error's text, so it may go into an alert. */
export interface Repair {
  fault?: Fault;
  /**
   * The pipeline's views that may hold the error: the one that it names, or else all that the job reads. A retry does
   * not make a view again, since its job has succeeded.
   */
  views?: string[];
  /** The attempt may have left rows behind, and the job is not safe to repeat. */
  isHalfDone?: true;
}

/** Where the person works: `pull` serves only a laptop, and only a deployed pipeline needs a deploy. */
export type Workplace = 'laptop' | 'sandbox' | 'deployed';

/**
 * Finds the view or routine that holds an error, in BigQuery's wording or in the local warehouse's (innermost first).
 */
const IN_DEFINITION =
  /failed to parse view '([^']+)'| \(in ([\w:-]+(?:\.[\w-]+)+)\)(?: \(in [^()]+\))*(?: at \[\d+:\d+\])?$/;

/** By the warehouse's message. The first that matches counts. */
const WAREHOUSE_FAULTS: [RegExp, Fault | undefined][] = [
  [/was (?:stopped|cancelled)|^[\w ]+ Error: /, undefined],
  [/Access Denied|Permission denied/, 'access'],
  [/Quota exceeded/, 'quota'],
  [/exceeded limit for bytes billed/, 'bytes'],
  [/is not supported by the local warehouse/, 'unsupported'],
  [IN_DEFINITION, 'view'],
  [/Not found: (?:Table|Dataset) /, 'table'],
  [/Unrecognized name|Name \S+ not found inside/, 'column'],
];

/** Undefined if a retry may be enough, or if the failure has advice of its own. */
export function faultOf({ kind, message, summary, line, checks }: Failure): Fault | undefined {
  if (checks) return 'checks';
  if (/^its code threw|^\d+ of \d+ items failed/.test(summary ?? '')) return 'code';
  if (summary === undefined && /^its command exited with|^the execution \S+ failed/.test(message)) return 'code';
  if (kind === 'transient' && /^stopped after its timeout|job (?:execution )?.*timed out/i.test(message))
    return 'timeout';
  // A failure that has a line and no summary is our own refusal of the SQL, before any of it has run.
  const isRefusal = summary === undefined && line !== undefined;
  if (kind !== 'permanent' || !(isRefusal || summary?.startsWith(WAREHOUSE_ERROR))) return undefined;
  const known = WAREHOUSE_FAULTS.find(([pattern]) => pattern.test(message));
  return known ? known[1] : isRefusal ? 'sql' : 'query';
}

export function viewsToBlame(error: Failure, job: Job, graph: Graph): string[] {
  const fault = faultOf(error);
  if ((fault !== 'view' && fault !== 'query') || !graph.job(job.id)) return [];
  function viewsReadBy(id: string): string[] {
    const { upstream, reads } = graph.job(id)!;
    return upstream.filter((above) => {
      const input = graph.job(above)!;
      return kindOf(input) === 'view' && input.writes.some((table) => reads.includes(table));
    });
  }
  const views = [...reach(viewsReadBy(job.id), viewsReadBy)];
  if (fault === 'query') return views;
  const [, byBigQuery, named = byBigQuery!] = IN_DEFINITION.exec(error.message)!;
  const withoutProject = (table: string): string => table.split(/[:.]/).slice(-2).join('.');
  return views.filter((id) => graph.job(id)!.writes.map(withoutProject).includes(withoutProject(named))).slice(0, 1);
}

/** `mayHaveWritten` is false for a job that writes all of its rows or none. */
export function repairOf({ unsafe }: JobRecord, error: Failure, mayHaveWritten: boolean): Repair {
  const fault = faultOf(error);
  // Our own refusals have no summary, and come before the job has run.
  const hasRun = error.summary !== undefined || fault === 'timeout';
  return { fault, ...(unsafe && mayHaveWritten && hasRun && { isHalfDone: true }) };
}

const VIEWS_NAMED = 3;

function fixOf({ fault, views = [] }: Repair, workplace: Workplace): string | undefined {
  const deploy = workplace === 'deployed' ? ' and deploy it' : '';
  const edit = `correct the ${fault === 'checks' ? 'job' : 'SQL'}${deploy}`;
  switch (fault) {
    case undefined:
      return undefined;
    case 'table': {
      const copy = workplace === 'laptop' ? ', copy it with `noroshi pull --env NAME --rows 1000`' : '';
      return `create the table${copy}, or ${edit}`;
    }
    case 'sql':
      return edit;
    case 'column':
      return `${edit}, or \`noroshi rerun\` the earlier job that is to give the column`;
    case 'checks':
    case 'query': {
      const either = `${edit}, or fix the rows at their source`;
      if (views.length === 0) return `${either}; if the fault came through an earlier job, \`noroshi rerun\` that one`;
      const names = views.slice(0, VIEWS_NAMED).join(', ') + (views.length > VIEWS_NAMED ? ' and others' : '');
      return `${either}; the error may lie in a view that it reads (${names}), and a corrected view needs a \`noroshi rerun\` of its own`;
    }
    case 'view':
      return views[0] === undefined
        ? 'correct the view or routine that the error names, or what that reads, and `noroshi rerun` the job that makes it, if any'
        : `correct the view ${views[0]}${deploy}, or fix what it reads: the error is in that view`;
    case 'code':
      return `correct the code${deploy}, or fix what it calls or reads`;
    case 'timeout':
      return `raise the job's \`timeout\`${deploy}, unless it was slow only this once`;
    case 'bytes':
      return `have the job read less or raise its \`max_bytes\`${workplace === 'deployed' ? ',' : ''}${deploy}`;
    case 'access':
      return 'grant the access that the error names, or see that the name is right';
    case 'quota':
      return 'wait until the quota is renewed, or have it raised';
    case 'unsupported':
      return 'write that part another way, or run the job on BigQuery with `--sandbox NAME --env NAME`';
  }
}

/** Undefined if there is nothing to do but retry. */
export function describeRepair(repair: Repair, workplace: Workplace): string | undefined {
  const fix = fixOf(repair, workplace);
  const undo = repair.isHalfDone ? 'undo what it wrote before it failed, since it will start again from the top' : '';
  if (fix === undefined) return undo ? `first ${undo}` : undefined;
  return undo ? `first ${undo}; then ${fix}` : `first ${fix}`;
}

/** The advice that an alert appends to a failure's summary. */
export function adviceInAlert(repair: Repair): string {
  const advice = describeRepair(repair, 'deployed');
  return advice === undefined ? '' : ` (before a retry, ${advice})`;
}
