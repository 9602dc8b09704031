import { counted } from '../../lib/counted.ts';
import { kindOf, type Manifest } from '../../lib/compiler/manifest.ts';
import { formatTable } from '../terminal/table.ts';
import { describeWait } from './diagram.ts';
import { listJobs } from './listing.ts';

/** Each pipeline's jobs in an order in which they can run, with a line for each thing that one waits for. */
export function toText(manifests: Manifest[]): string {
  const sections = listJobs(manifests).map((jobs, index) => {
    const rows = jobs.flatMap(({ job, level }) => {
      const [first = '', ...rest] = [...job.upstream, ...job.waits.map(describeWait)];
      return [[String(level), job.id, kindOf(job), first], ...rest.map((name) => ['', '', '', name])];
    });
    // With no header row there is no colour, which a file must not get.
    const table = formatTable(undefined, [['level', 'job', 'kind', 'after'], ...rows]);
    return `${manifests[index]!.pipeline}: ${counted(jobs.length, 'job')}\n${table}`;
  });
  return sections.join('\n\n');
}
