import pMap from 'p-map';
import { counted } from '../counted.ts';
import type { Ports } from '../ports/index.ts';
import type { Entry } from '../ports/records.ts';
import { lookMessage } from './rules/messages.ts';
import type { AnyRecord } from './rules/records.ts';
import { fail } from './rules/transitions.ts';
import { OPEN_WORK_HORIZON_MS } from './rules/wake.ts';
import { sendLooks } from './send.ts';
import { FAN_OUT, list, save } from './store.ts';

const PAGE = 500;
/** About eight hours for a queued job, since the sweep waits twice as long each time. */
const MAX_NUDGES = 8;

/** Has the dispatcher look at every record whose time has come. Each is put off first, so none can hold up the rest. */
export async function sweep(ports: Ports): Promise<void> {
  const now = ports.clock.now();
  let woken = 0;
  for (;;) {
    const due = await list(ports, { wakeBy: now, limit: PAGE });
    await pMap(due, (entry) => wake(ports, entry), FAN_OUT);
    woken += due.length;
    if (due.length < PAGE || ports.clock.now() - now > ports.settings.callBudgetMs) break;
  }
  ports.log({ severity: 'INFO', event: 'swept', message: `the sweep looked at ${counted(woken, 'record')}` });
}

/**
 * Where no sweep comes by: has the dispatcher look at each turn that is held, since a race can leave one with a run
 * that has no more use for it. Call it whenever all is quiet, until it resolves to false.
 */
export async function lookAtHeldTurns(ports: Ports, seen: Set<string>): Promise<boolean> {
  const open = await list(ports, { wakeBy: ports.clock.now() + OPEN_WORK_HORIZON_MS });
  const unseen = open.filter(({ key, value, version }) => value.kind === 'turn' && !seen.has(`${key} ${version}`));
  for (const { key, version } of unseen) seen.add(`${key} ${version}`);
  await sendLooks(
    ports,
    unseen.map(({ key }) => key),
  );
  return unseen.length > 0;
}

export async function wake(ports: Ports, entry: Entry<AnyRecord>): Promise<void> {
  if (await save(ports, nudged(entry.value, ports.clock.now()), entry)) {
    await ports.bus.publish('events', lookMessage(entry.key, { silent: true }));
  }
}

function nudged(record: AnyRecord, now: number): AnyRecord {
  if (record.kind !== 'job' || record.state !== 'queued' || record.unannounced) return record;
  const nudges = (record.nudges ?? 0) + 1;
  if (nudges < MAX_NUDGES) return { ...record, nudges };
  const message = `it was published ${nudges} times and no function took it up; look at the job function's logs`;
  return fail(record, { kind: 'permanent', message }, now);
}
