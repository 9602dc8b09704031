import { counted } from '../../lib/counted.ts';
import { CompileError, describePlace, type Note } from '../../lib/compiler/problems.ts';
import type { Compiled } from '../../lib/compiler/driver/compile.ts';
import { UserError } from '../../lib/user-error.ts';
import type { DryRun } from '../deploy/dry-runs.ts';
import type { SharedOptions } from '../terminal/conventions.ts';
import { colours, print, printable, printJson } from '../terminal/output.ts';
import { readPipelines } from '../project/read-pipelines.ts';

/** Of each kind, so that a thousand external tables do not bury a near-miss. JSON has them all. */
const NOTES_SHOWN = 20;

export const endsWithOutput = true;

export default async function check(path: string, { env, dataset, format }: SharedOptions): Promise<void> {
  let checked: { compiled: Compiled; dryRuns?: DryRun[] };
  const remote = env === undefined ? undefined : await import('../deploy/check-environment.ts');
  try {
    checked = remote
      ? await remote.checkEnvironment(path, env!, dataset)
      : { compiled: readPipelines(path, { dataset }) };
  } catch (error) {
    if (error instanceof UserError && format === 'json')
      printJson({ pipelines: [], errors: errorsOf(error), notes: [] });
    throw error;
  }
  const { compiled, dryRuns } = checked;
  const { pipelines, notes } = compiled;
  if (format === 'json') {
    const listed = compiled.manifests.map(({ pipeline, revision, jobs }) => ({
      pipeline,
      revision,
      jobs: jobs.length,
    }));
    return printJson({ pipelines: listed, errors: [], notes, dryRuns });
  }

  printNotes(notes);
  if (dryRuns) remote?.printDryRuns(dryRuns);
  const jobs = counted(
    pipelines.reduce((sum, { jobCount }) => sum + jobCount, 0),
    'job',
  );
  const noted = notes.length > 0 ? `, ${counted(notes.length, 'note')}` : '';
  print(`${colours.green('No errors')} in ${counted(pipelines.length, 'pipeline')}, ${jobs}${noted}.`);
}

function errorsOf(error: UserError): object[] {
  return (error instanceof CompileError ? error.problems : [error]).map(({ place, message }) => ({
    ...place,
    message: place ? message.slice(`${describePlace(place)}: `.length) : message,
  }));
}

function printNotes(notes: Note[]): void {
  for (const kind of new Set(notes.map((note) => note.kind))) {
    const alike = notes.filter((note) => note.kind === kind);
    for (const note of alike.slice(0, NOTES_SHOWN)) {
      print(`${colours.yellow('note:')} ${printable(`${describePlace(note)}: ${note.message}`)}`);
    }
    if (alike.length > NOTES_SHOWN) print(`and ${alike.length - NOTES_SHOWN} more like it; --format json lists them`);
  }
}
