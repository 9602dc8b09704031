import { describe, expect, it } from 'vitest';
import { objectsContract } from '../ports/objects.contract.ts';
import { recordsContract } from '../ports/records.contract.ts';
import { MemoryObjects, MemoryRecords } from './memory.ts';
import { sabotaged } from './sabotage.ts';
import { SAFEGUARDS } from './safeguards.ts';
import { simulate } from './simulate.ts';

const SEEDS = 300;
const SEEDS_TO_NOTICE = 2000;

async function violationOf(run, seed, options?) {
  return run(seed, options).then(
    () => undefined,
    (error) => `${error.message} (npm run simulate -- --from ${seed} --seeds 1 --trace)`,
  );
}

it(`keeps every guarantee on ${SEEDS} seeds of faults`, async () => {
  for (let seed = 0; seed < SEEDS; seed++) expect(await violationOf(simulate, seed)).toBeUndefined();
});

it('builds the tables that faults are judged by, when there are none', async () => {
  for (let seed = 0; seed < 30; seed++) expect(await violationOf(simulate, seed, { faultless: true })).toBeUndefined();
});

it('plays a seed the same way twice', async () => {
  const traces: string[][] = [[], []];
  for (const lines of traces) await simulate(7, { trace: (line) => lines.push(line) });
  expect(traces[0].length).toBeGreaterThan(100);
  expect(traces[1]).toEqual(traces[0]);
});

it.each(SAFEGUARDS)('reports "$checker" unless $name', async (safeguard) => {
  const broken = await sabotaged('test/simulator/simulate.ts', safeguard);
  const wanted = new RegExp(`^(${safeguard.checker}):`);
  let violation = '';
  for (let seed = 0; seed < SEEDS_TO_NOTICE && !wanted.test(violation); seed++) {
    violation = (await violationOf(broken.simulate, seed)) ?? violation;
  }
  expect(violation).toMatch(wanted);
});

describe('the simulated records', () => recordsContract(() => new MemoryRecords()));
describe('the simulated objects', () => objectsContract(() => new MemoryObjects(Date.now)));
