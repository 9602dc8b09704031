// What `check` says of the reads that could see later periods.
import type { JobNode } from '../linking/node.ts';
import type { Note } from '../problems.ts';
import type { PlacedRead } from './analyses.ts';
import type { OpenPlace, Risk } from './open-reads.ts';
import type { Input } from './roles.ts';

function noteAt({ use }: Input, read: PlacedRead | undefined, message: string): Note {
  const { file, line } = (read?.place ?? use.place)();
  return { kind: 'later-periods', message, file, line };
}

const asItStands = (table: string): string => `To read it as it stands, say \`windows: {${table}: present}\`.`;

function waysToReach(node: JobNode, { writer }: Input): string {
  return writer.pipeline === node.pipeline
    ? "give the pipeline the `timezone` of the filter's days, read an earlier day, or use `lookback`"
    : `put ${writer.pipeline.name}/${writer.id} under \`wait\`, with \`runs:\` offsets that reach them`;
}

export function noteOnCutoff(node: JobNode, { input, reads, end }: OpenPlace): Note {
  const { name } = input.use;
  const message =
    end === 'over'
      ? `This filter ends after the rows that ${name} has once the run's period is written. The rest come with a ` +
        `later run, and this run leaves them out even when it is repeated. To get them, ${waysToReach(node, input)}.`
      : `No filter is found to end this read of ${name} with the run's period, so it is sent with one.`;
  return noteAt(input, reads[0], `${message} ${asItStands(name)}`);
}

export function noteOnLookAhead(node: JobNode, { input, reads }: OpenPlace): Note {
  const { name } = input.use;
  const advice =
    input.writer.pipeline === node.pipeline ? 'use a `lookback` of as many periods' : waysToReach(node, input);
  const message =
    `This reads later periods of ${name}. A run gets those that are there by then, and neither waits nor runs again ` +
    `for the rest. To get them all, ${advice}.`;
  return noteAt(input, reads[0], `${message} ${asItStands(name)}`);
}

export function noteOnRisk({ input, read, source, end, overtakers }: Risk): Note {
  const isMaster = [...overtakers.values()].every((one) => one.isMaster);
  const seen =
    end === 'moving' ? 'which moves the time that this read picks rows by' : 'whose rows this read would see';
  const what = isMaster ? 'whose newest file is read' : seen;
  const through = source === input.use.name ? '' : ` through ${input.use.name}`;
  const message = `This job does not run for an old period once ${source} has a later one, ${what}${through}.`;
  return noteAt(input, read, `${message} ${asItStands(source)}`);
}
