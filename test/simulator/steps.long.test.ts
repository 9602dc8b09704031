import { expect, it } from 'vitest';
import { type Sabotage, sabotaged } from './sabotage.ts';
import { simulate } from './simulate-steps.ts';

const SEEDS = 150;
const SEEDS_TO_NOTICE = 1500;

const SAFEGUARDS: (Sabotage & { name: string; checker: string; healthy?: true })[] = [
  {
    name: "a duplicate leaves the code to the lease's holder",
    checker: 'healthy|once',
    healthy: true,
    file: 'lib/jobs/code/code.ts',
    find: '!isHeld(attempt, live.progress.lease)',
    put: 'true',
  },
  {
    name: "an attempt ends only when its code's queries have",
    checker: 'once',
    file: 'lib/jobs/code/host.ts',
    find: 'await this.#tasks.update(this.#id, { queries: [...this.open] });',
    put: '',
  },
  {
    name: 'a container is started by one call',
    checker: 'once',
    file: 'lib/jobs/container/container.ts',
    find: '!live.progress.lease && !live.ending',
    put: '!live.ending',
  },
  {
    name: 'a container that does not show yet is waited for',
    checker: 'once',
    file: 'lib/jobs/container/container.ts',
    find: "seen.state === 'absent' && mayYetStart",
    put: 'false',
  },
  {
    name: 'what is not idempotent waits for a person',
    checker: 'person',
    file: 'lib/engine/rules/attempts.ts',
    find: "kind === 'permanent' || record.unsafe",
    put: "kind === 'permanent'",
  },
  {
    name: 'a retry keeps its key',
    checker: 'key',
    file: 'lib/engine/rules/attempts.ts',
    find: 'isRetry ? series :',
    put: 'false ? series :',
  },
  {
    name: 'a retry keeps the items that are done',
    checker: 'retry',
    file: 'lib/jobs/code/runner.ts',
    find: "task.state !== 'done' &&",
    put: '',
  },
];

async function violationOf(run, seed, options?) {
  return run(seed, options).then(
    () => undefined,
    (error) => `${error.message} (npm run simulate -- --world steps --from ${seed} --seeds 1 --trace)`,
  );
}

it(`runs steps in code as promised on ${SEEDS} seeds of faults`, async () => {
  const errors: string[] = [];
  for (let seed = 0; seed < SEEDS; seed++) {
    const noting = async () => errors.push(...(await simulate(seed)).errors);
    expect(await violationOf(noting, seed)).toBeUndefined();
  }
  // The faults must reach every way in which an attempt can end.
  for (const end of ['died or lost touch', 'no trace of it', 'cancelled by', 'its timeout', 'items failed']) {
    expect(errors.join('\n')).toContain(end);
  }
});

it('fails no healthy step, and repeats none, when messages are doubled, late and lost', async () => {
  for (let seed = 0; seed < 60; seed++) expect(await violationOf(simulate, seed, { healthy: true })).toBeUndefined();
});

it.each(SAFEGUARDS)('reports "$checker" unless $name', async (safeguard) => {
  const broken = await sabotaged('test/simulator/simulate-steps.ts', safeguard);
  const wanted = new RegExp(`^(${safeguard.checker}):`);
  let violation = '';
  for (let seed = 0; seed < SEEDS_TO_NOTICE && !wanted.test(violation); seed++) {
    violation = (await violationOf(broken.simulate, seed, { healthy: safeguard.healthy })) ?? violation;
  }
  expect(violation).toMatch(wanted);
});
