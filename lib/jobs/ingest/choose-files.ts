import { MAX_FILES, MAX_NAME_BYTES } from '../../compiler/ingest/spec.ts';
import type { Attempt } from '../../engine/job-kind.ts';
import { refuse, type Outcome } from '../../engine/rules/attempts.ts';
import { ObjectGone } from '../../ports/objects.ts';
import { among, type SourceFile } from './files/source-files.ts';
import { readRunFiles } from './read-files.ts';
import { settingsDigest, type Ingest, type IngestProgress, type PinnedFiles } from './state/progress.ts';

/** Chooses the files that an attempt loads, and pins their generations. */
export async function chooseFiles(attempt: Attempt<Ingest>): Promise<Outcome<IngestProgress>> {
  const { ports, ref, action, manifest, time, number } = attempt;
  const { spec, target } = action;
  const [{ own, wanted, present, loaded, epoch, missing, ambiguity }, table] = await Promise.all([
    readRunFiles(ports, { ref, spec, calendar: manifest.calendar, time }),
    ports.warehouse.describe(target.table),
  ]);
  if (missing !== undefined) throw new ObjectGone(`a file was deleted, and it again waits for ${missing}`);
  const problem = ambiguity ?? excessOf(wanted);
  if (problem !== undefined) return refuse(problem);

  // The rows of a file that has been deleted stay as they are.
  const readable = wanted.filter(among(present));
  if (!table && readable.length < wanted.length) {
    const message = `${target.table} was dropped, and some of its raw files are gone`;
    ports.log({ severity: 'WARNING', ...ref, message });
  }
  const settings = settingsDigest(action);
  const changed = readable.filter(({ loadedAs }) => loadedAs !== settings);
  for (const message of replacements(changed, [...loaded, ...present]))
    ports.log({ severity: 'INFO', ...ref, message });

  // Load every file, not only the changed ones, if the table is new, if a person asks for a rerun with nothing changed,
  // or if there are checks, which apply to all of a run's rows.
  const isWhole = !table || (changed.length === 0 ? number > 1 : target.checks !== undefined);
  const files = isWhole ? readable : changed;
  const [isPinned, keys] = [among(files), new Set(files.map(({ key }) => key))];
  const pinned: PinnedFiles = {
    epoch,
    files,
    others: own.filter((file) => !isPinned(file)),
    replaced: loaded.filter((file) => !isPinned(file) && keys.has(file.key)),
    counts: [],
  };
  return { kind: 'next', progress: { step: files.length > 0 || !table ? 'split' : 'keep', pinned } };
}

function excessOf(files: SourceFile[]): string | undefined {
  if (files.length > MAX_FILES) {
    return `it has ${files.length} files, and the limit is ${MAX_FILES}; use a shorter period, or fewer files`;
  }
  return files.reduce((sum, { name }) => sum + Buffer.byteLength(name), 0) > MAX_NAME_BYTES
    ? `its files' names pass ${MAX_NAME_BYTES} bytes in all; use shorter names, or fewer files`
    : undefined;
}

function replacements(changed: SourceFile[], all: SourceFile[]): string[] {
  return changed.flatMap(({ key, name }) => {
    const older = new Set(all.filter((file) => file.key === key && file.name !== name).map((file) => file.name));
    return older.size > 0 ? `${name} takes the place of ${[...older].slice(-5).join(', ')}` : [];
  });
}
