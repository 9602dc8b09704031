// Has the release's command line write a state folder, and kills it in the middle of its work.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith } from '../../cli/noroshi.ts';
import { machineVariables, offsetTo } from '../clock.js';
import { start } from '../commands.ts';
import { textOf } from '../fixtures.ts';
import { carryOnLaptop, type StoredLaptop } from '../laptop.ts';
import * as project from './project.ts';
import { CLI } from './release.ts';

export async function record() {
  const offsetMs = offsetTo(project.STARTED_AT);
  const terminal = { cli: CLI, cwd: folderWith(project.FILES), env: machineVariables(offsetMs) };
  await project.runSales(terminal);
  await project.succeed(terminal, project.sizeOfCube(100_000));

  const commands = [start(terminal, project.BACKFILL)];
  try {
    await project.untilJobIs(terminal, 'running', 'slow.cube', '2027-01-02');
    // This one waits for the warehouse.
    commands.unshift(start(terminal, project.RUN_ONCE));
    await project.untilJobIs(terminal, 'queued', 'sales.once', '2027-01-01');
  } finally {
    for (const { child, ended } of commands) {
      child.kill('SIGKILL');
      await ended;
    }
  }

  const stored: StoredLaptop = {
    time: Date.now() + offsetMs + 60_000,
    files: filesIn(terminal.cwd, offsetMs),
    commands: [...project.LOOKS, project.sizeOfCube(2), ...project.RECOVERY],
  };
  return { stored, transcript: await carryOnLaptop(CLI, stored) };
}

/** LMDB's lock files hold only the ids of processes. */
function filesIn(folder: string, offsetMs: number): StoredLaptop['files'] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' }).flatMap((path) => {
    const stats = statSync(join(folder, path), { bigint: true });
    if (!stats.isFile() || path.endsWith('-lock')) return [];
    const ctimeNs = String(stats.ctimeNs + BigInt(offsetMs) * 1_000_000n);
    return { path, body: textOf(readFileSync(join(folder, path))), ctimeNs };
  });
}
