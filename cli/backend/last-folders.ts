import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { UserError } from '../../lib/user-error.ts';

/** Where a pipeline was last compiled from, for commands that are given only its name. */
export interface LastFolder {
  folder: string;
  dataset?: string;
}

const FORMAT = 1;

const fileIn = (stateDir: string): string => join(stateDir, 'folders.json');

function readFolders(stateDir: string): Map<string, LastFolder> {
  if (!existsSync(fileIn(stateDir))) return new Map();
  const { format, pipelines } = JSON.parse(readFileSync(fileIn(stateDir), 'utf8')) as {
    format: number;
    pipelines: Record<string, LastFolder>;
  };
  if (format > FORMAT)
    throw new UserError(`It has format ${format}, from a newer noroshi. Upgrade this one.`, { file: fileIn(stateDir) });
  return new Map(Object.entries(pipelines));
}

export function lastFolderOf(stateDir: string, pipeline: string): LastFolder | undefined {
  const last = readFolders(stateDir).get(pipeline);
  return last && { ...last, folder: relative('.', resolve(stateDir, last.folder)) || '.' };
}

export function rememberFolders(stateDir: string, folders: [string, LastFolder][]): void {
  const known = readFolders(stateDir);
  for (const [pipeline, last] of folders) known.set(pipeline, { ...last, folder: relative(stateDir, last.folder) });
  const draft = `${fileIn(stateDir)}.${process.pid}`;
  writeFileSync(draft, JSON.stringify({ format: FORMAT, pipelines: Object.fromEntries(known) }));
  renameSync(draft, fileIn(stateDir));
}
