// Gives a process the time and the host name of the machine that a fixture belongs to.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';
import { setClock } from './clock.js';

const { offsetMs, changeTimes } = JSON.parse(process.env.FIXTURE_MACHINE);
setClock((now) => now + offsetMs);
os.hostname = () => 'laptop';

// A local object's generation is its file's change time, which no program can set. So `changeTimes` has the time that
// each unpacked file had, by its present inode and change time, and other files go by the shifted clock.
for (const method of ['statSync', 'fstatSync']) {
  const stat = fs[method];
  fs[method] = (...inputs) => {
    const stats = stat(...inputs);
    if (stats?.ctimeNs === undefined) return stats;
    const ctimeNs = BigInt(
      changeTimes[`${stats.ino} ${stats.ctimeNs}`] ?? stats.ctimeNs + BigInt(offsetMs) * 1_000_000n,
    );
    return Object.assign(stats, { ctimeNs, ctimeMs: ctimeNs / 1_000_000n });
  };
}
syncBuiltinESMExports();
