// The jobs of some pipelines in an order in which they can run, and the text and JSON that `graph` prints of them.
import { includesOwnPeriod } from '../../lib/compiler/linking/order.ts';
import { kindOf, type Job, type Manifest } from '../../lib/compiler/manifest.ts';
import { describeWindows } from '../../lib/compiler/windows/describe.ts';
import { counted } from '../../lib/counted.ts';
import { printable } from '../terminal/output.ts';
import { formatTable } from '../terminal/table.ts';
import { describeWait } from './diagram.ts';

/** A job among those of all the pipelines that are listed. */
export interface ListedJob {
  pipeline: string;
  job: Job;
  /** The listed jobs that must be done in the same period, in any pipeline. */
  parents: ListedJob[];
  level: number;
}

/** By pipeline, and then in an order in which they can run. */
export function listJobs(manifests: Manifest[]): ListedJob[][] {
  const pipelines = manifests.map(({ pipeline, jobs }) =>
    jobs.map((job): ListedJob => ({ pipeline, job, parents: [], level: 0 })),
  );
  const byName = new Map(pipelines.flat().map((listed) => [`${listed.pipeline}/${listed.job.id}`, listed]));
  const children = new Map(pipelines.flat().map((listed) => [listed, [] as ListedJob[]]));
  for (const listed of byName.values()) {
    const { upstream, waits } = listed.job;
    const names = upstream.map((id) => `${listed.pipeline}/${id}`);
    for (const wait of waits)
      if (wait.kind === 'job' && includesOwnPeriod(wait.runs)) names.push(`${wait.pipeline}/${wait.job}`);
    listed.parents = names.flatMap((name) => byName.get(name) ?? []);
    for (const parent of listed.parents) children.get(parent)!.push(listed);
  }
  const unplaced = new Map([...byName.values()].map((listed) => [listed, listed.parents.length]));
  const placed = [...byName.values()].filter(({ parents }) => parents.length === 0);
  for (const parent of placed) {
    for (const child of children.get(parent)!) {
      child.level = Math.max(child.level, parent.level + 1);
      const parentsLeft = unplaced.get(child)! - 1;
      unplaced.set(child, parentsLeft);
      if (parentsLeft === 0) placed.push(child);
    }
  }
  return pipelines.map((jobs) => jobs.sort((a, b) => a.level - b.level));
}

/** Another pipeline's job is named as `pipeline/id` where its id alone would leave doubt. */
export function toJson(manifests: Manifest[]): string {
  const listed = listJobs(manifests).flat();
  const calendars = new Map(manifests.map(({ pipeline, calendar }) => [pipeline, calendar]));
  const namesakes = new Map<string, number>();
  for (const { job } of listed) namesakes.set(job.id, (namesakes.get(job.id) ?? 0) + 1);
  const jobs = listed.map(({ pipeline, job: own, parents, level }) => {
    const { id, file, reads, writes, waits, windows, tags = [] } = own;
    const others = parents.flatMap(({ pipeline: theirs, job }) =>
      theirs === pipeline ? [] : namesakes.get(job.id) === 1 ? job.id : `${theirs}/${job.id}`,
    );
    const upstream = [...new Set([...own.upstream, ...others])].sort();
    const described = waits.map((wait) => (wait.kind === 'job' ? { ...wait, calendar: undefined } : wait));
    const periods = describeWindows(windows, calendars.get(pipeline)!, unreadTablesOf(own));
    return { pipeline, id, file, reads, writes, upstream, level, waits: described, windows: periods, tags };
  });
  return JSON.stringify({ jobs }, undefined, 2);
}

const unreadTablesOf = ({ reads, writes }: Job): string[] => writes.filter((table) => !reads.includes(table));

/** Each pipeline's jobs in an order in which they can run, with a line for each thing that one waits for. */
export function toText(manifests: Manifest[]): string {
  const sections = listJobs(manifests).map((jobs, index) => {
    const rows = jobs.flatMap(({ job, level }) => {
      const windows = describeWindows(job.windows, manifests[index]!.calendar, unreadTablesOf(job));
      const read = new Set(
        windows.map(({ table, periods, onlyOrders }) =>
          onlyOrders ? `its own runs of ${periods}` : `${table}: ${periods}`,
        ),
      );
      const [first = '', ...rest] = [...job.upstream, ...job.waits.map(describeWait), ...read];
      return [[String(level), job.id, kindOf(job), first], ...rest.map((name) => ['', '', '', name])];
    });
    // With no header row there is no colour, which a file must not get.
    const table = formatTable(undefined, [['level', 'job', 'kind', 'after'], ...rows]);
    const { pipeline, off } = manifests[index]!;
    return `${pipeline}: ${counted(jobs.length, 'job')}\n${table}${off ? printable(`\nturned off: ${off.join(', ')}`) : ''}`;
  });
  return sections.join('\n\n');
}
