import { flagsPrefix, runKey } from '../../lib/engine/rules/keys.ts';
import type { JobRef } from '../../lib/engine/rules/records.ts';
import { DAY, MINUTE } from '../../lib/time/duration.ts';
import { Violation } from './checkers.ts';
import { NO_FAULTS, randomFaults } from './cluster.ts';
import type { People } from './people.ts';
import { mendAll, runsOf, send } from './settle.ts';
import type { World } from './simulate.ts';

/** Every run passes its retention, and people ask for some of them again just as the sweep comes to delete them. */
export async function playRetention(world: World, people: People) {
  const { cluster, model, random, checkers } = world;
  const old = runsOf(cluster);
  cluster.trace?.('every run is past its retention');
  cluster.now += 401 * DAY;
  cluster.lifetimeMs = 9 * MINUTE;
  cluster.faults = randomFaults((most) => (random.chance(0.6) ? random.next() * most : 0));
  const accepted: { ref: JobRef; askedAt: number }[] = [];

  send(cluster, { sweep: true });
  for (let step = 0, length = random.between(50, 600); step < length; step++) {
    if (random.chance(step < 150 ? 0.02 : 0.003)) {
      const { pipeline, run } = random.pick(old);
      const { id: job } = random.pick(model.jobs.filter((one) => one.pipeline === pipeline));
      const asked = { ref: { pipeline, run, job }, askedAt: cluster.steps };
      people.askAgain(asked.ref, () => accepted.push(asked));
    } else if (random.chance(cluster.onlyStragglersLeft ? 0.2 : 0.005)) {
      cluster.now += random.pick([1, 1, 2, 11]) * MINUTE;
      send(cluster, { sweep: true });
    }
    await cluster.step();
  }

  cluster.faults = NO_FAULTS;
  await cluster.drain();
  cluster.lifetimeMs = Infinity;
  await mendAll(world, people);
  for (const { ref, askedAt } of accepted) {
    if (checkers.of(ref.job, ref.run).claimedAt >= askedAt) continue;
    throw new Violation('retention', `${ref.job} ${ref.run} was asked for again, and never ran`);
  }
  for (const run of old) {
    const { expiresAt } = cluster.records.value(runKey(run)) ?? {};
    if (expiresAt > cluster.now) continue;
    const records = [...cluster.records.stored.values()].filter(({ value }) => runKey(value) === runKey(run));
    const [left] = [...records, ...(await cluster.objects.flags.list(flagsPrefix(run)))];
    if (left) throw new Violation('retention', `${'key' in left ? left.key : left.name} outlived its retention`);
  }
}
