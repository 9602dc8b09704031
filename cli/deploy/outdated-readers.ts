// A job's waits and windows are settled when its own pipeline is deployed. A later deploy of another may begin to write
// what it reads, or to fill that period by period.
import type { Fill, Job, Manifest } from '../../lib/compiler/manifest.ts';
import { awaitedBy, Links, type Writer } from '../project/links.ts';
import { isSameJson } from './changes.ts';

export interface OutdatedReader {
  pipeline: string;
  problem: string;
}

export interface Release {
  before: Manifest[];
  after: Manifest[];
  changing: ReadonlySet<string>;
}

const fillOf = ({ job, table }: Writer): Fill | undefined => job.fills?.find((fill) => fill.table === table);

/** `fresh` is the reader as its files now compile. Without those, only the writer's side can be judged. */
function lacksWindow(reader: Job, fresh: Job | undefined, writer: Writer, former: Writer | undefined): boolean {
  const [fill, old] = [fillOf(writer), former && fillOf(former)];
  const { windows = [] } = reader;
  if (fresh && isSameJson(reader.action, fresh.action))
    return !!fresh.windows?.some((window) => !windows.some((known) => isSameJson(known, window)));
  // A revision of 0.1.0 does not say how it filled its tables.
  if (former && !former.job.windows) return false;
  return !old || old.columns.some(({ name }) => !fill?.columns.some((column) => column.name === name));
}

/** The jobs that stay as they are, and would miss what the changing pipelines write. `siblings` are compiled from files. */
export function outdatedReaders({ before, after, changing }: Release, siblings: () => Manifest[]): OutdatedReader[] {
  const [was, is] = [new Links(before), new Links(after)];

  function problemOf(pipeline: string, reader: Job, name: string, writer: Writer): string | undefined {
    const formers = was.readsOf(reader).includes(name) ? was.writersOf(name) : [];
    const former = formers.find((one) => one.name === writer.name && one.table === writer.table);
    if (!awaitedBy(reader).includes(writer.name)) {
      // Its header may say not to wait. And a view's own job waits for what lies behind it.
      if (former) return undefined;
      if (reader.reads.includes(name)) return ', and would not wait for it';
    }
    if (writer.job.periodTables?.includes(writer.table) && !former?.job.holdsPeriod)
      return " one period at a time, and could read another period's rows";
    if (!fillOf(writer) || isSameJson(former && fillOf(former), fillOf(writer))) return undefined;
    const fresh = siblings()
      .find((one) => one.pipeline === pipeline)
      ?.jobs.find(({ id }) => id === reader.id);
    return lacksWindow(reader, fresh, writer, former) ? ' by period, and could miss earlier periods' : undefined;
  }

  return after.flatMap(({ pipeline, jobs }) =>
    (changing.has(pipeline) ? [] : jobs).flatMap((reader) =>
      is.readsOf(reader).flatMap((name) => {
        const writers = is.writersOf(name);
        // A pipeline's own writers of a table stand for any others.
        if (writers.some((writer) => writer.pipeline === pipeline)) return [];
        return writers.flatMap((writer) => {
          const problem = changing.has(writer.pipeline) && problemOf(pipeline, reader, name, writer);
          if (!problem) return [];
          return {
            pipeline,
            problem: `${pipeline}/${reader.id} reads ${name}, which ${writer.name} would write${problem}`,
          };
        });
      }),
    ),
  );
}
