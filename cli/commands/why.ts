import { findJob } from '../../lib/compiler/selection.ts';
import { commandFor, commandLine } from '../../lib/frontends/remedies.ts';
import { UserError } from '../../lib/user-error.ts';
import { withReader } from '../backend/backend.ts';
import { printCauses } from '../runs/causes.ts';
import { chooseRuns } from '../runs/choose-runs.ts';
import { locate } from '../runs/locate.ts';
import { causesOf, readRuns } from '../runs/report.ts';
import type { SharedOptions } from '../terminal/conventions.ts';
import { colours, print, printable, printJson } from '../terminal/output.ts';

export default async function why(path: string, name: string | undefined, options: SharedOptions): Promise<void> {
  const { names, pathOf } = locate(path, options);
  const context = { ...options, pathOf };
  await withReader(options, async (ports) => {
    const runs = await readRuns(ports, await chooseRuns(ports, names, options.for));
    if (runs.length === 0)
      throw new UserError(`${names.join(', ')}: There is no such run. \`noroshi run\` starts one.`);
    const graphs = new Map(runs.map(({ record, graph }) => [record.pipeline, graph]));
    const named = name === undefined ? undefined : findJob([...graphs.values()], name);
    const jobs = runs
      .flatMap((run) => run.jobs)
      .filter(({ pipeline, id }) => !named || (id === named.job && pipeline === named.graph.manifest.pipeline));
    const causes = await causesOf(ports, jobs);

    if (options.format === 'json') {
      return printJson({
        causes: causes.map((cause) => ({
          ...cause,
          remedy: undefined,
          early: undefined,
          command: commandFor(cause, context) ?? null,
        })),
      });
    }
    if (causes.length === 0) print(printable(`Nothing is waiting: ${name ?? 'every job'} has finished.`));
    printCauses(causes, context, true);
    if (options.env === undefined && causes.some(({ remedy, early }) => !remedy && !early)) {
      print('On a laptop, jobs move only while a command runs them. If none does:');
      print(`  ${colours.bold(printable(commandLine(['retry', path], context)))}`);
    }
  });
}
