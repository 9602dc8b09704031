// Unpacks a project with its state folder, and carries it on. The release does this once, to say how it must end.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith } from '../cli/noroshi.ts';
import { machineVariables, offsetTo } from './clock.js';
import { transcriptOf } from './commands.ts';
import { bytesOf } from './fixtures.ts';

export interface StoredLaptop {
  time: number;
  files: { path: string; body: string; ctimeNs: string }[];
  commands: string[][];
}

export function carryOnLaptop(cli: string, { time, files, commands }: StoredLaptop) {
  const cwd = folderWith(Object.fromEntries(files.map(({ path, body }) => [path, bytesOf(body)])));
  const changeTimes = files.map(({ path, ctimeNs }) => {
    const unpacked = statSync(join(cwd, path), { bigint: true });
    return [`${unpacked.ino} ${unpacked.ctimeNs}`, ctimeNs];
  });
  return transcriptOf({ cli, cwd, env: machineVariables(offsetTo(time), Object.fromEntries(changeTimes)) }, commands);
}
