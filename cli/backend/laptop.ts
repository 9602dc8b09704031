import { setTimeout as sleep } from 'node:timers/promises';
import { handleEvent } from '../../lib/engine/dispatcher.ts';
import { list } from '../../lib/engine/store.ts';
import { lookAtHeldTurns, wake } from '../../lib/engine/sweep.ts';
import { handleJob } from '../../lib/engine/worker.ts';
import { createLocalBus } from '../../lib/local/bus.ts';
import { openLocalContainers } from '../../lib/local/containers.ts';
import { openLocalObjects } from '../../lib/local/objects.ts';
import { openLocalRecords } from '../../lib/local/records.ts';
import { openLocalSecrets } from '../../lib/local/secrets.ts';
import { nonce } from '../../lib/nonce.ts';
import type { Message } from '../../lib/ports/bus.ts';
import type { Entry } from '../../lib/ports/records.ts';
import type { LogEntry, Ports } from '../../lib/ports/index.ts';
import { isActive } from '../../lib/engine/rules/job-record.ts';
import { jobKey } from '../../lib/engine/rules/keys.ts';
import { parseJobMessage } from '../../lib/engine/rules/messages.ts';
import type { AnyRecord } from '../../lib/engine/rules/records.ts';
import { movesUnaided } from '../../lib/engine/rules/status.ts';
import { OPEN_WORK_HORIZON_MS } from '../../lib/engine/rules/wake.ts';
import { nodeThreads } from '../../lib/jobs/code/threads/node-threads.ts';
import { MINUTE, SECOND } from '../../lib/time/duration.ts';
import { LAPTOP_STAGING_DATASET, type Backend } from './backend.ts';
import { CHUNKS_IN_HAND, chunkThreads } from './chunk-threads.ts';
import { readRespelling } from './state-warehouse.ts';
import { WarehouseLease } from './warehouse-lease.ts';

const CANCEL_POLL_MS = 500;

/**
 * The same handlers as on Google, over a state folder. Only the process that holds the warehouse runs jobs, so on
 * taking it we know that any job still recorded as under way was left by a process that died.
 */
export function openLaptop(stateDir: string, log: (entry: LogEntry) => void): Backend {
  const [records, objects] = [openLocalRecords(stateDir), openLocalObjects(stateDir)];
  const lease = new WarehouseLease(stateDir, async (sql) => (await readRespelling(ports))(sql), hasRunningJobs);
  /** The jobs that this process has a message for. */
  const ours = new Set<string>();
  const events = createLocalBus((_, delivery) => handleEvent(ports, delivery));
  /** Of those, the ones that a handler is at. */
  const inHand = new Set<string>();
  const jobs = createLocalBus(async (_, delivery) => {
    const key = attemptKeyOf(delivery);
    if (key === undefined) return handleJob(ports, delivery);
    inHand.add(key);
    await lease.take();
    await handleJob(ports, delivery).finally(() => inHand.delete(key));
  });
  // A call to stop a job must not queue behind the very jobs that it is to stop.
  const callbacks = createLocalBus((_, delivery) => handleJob(ports, delivery), { concurrency: Infinity });
  const threads = chunkThreads(stateDir);
  const chunks = createLocalBus((_, delivery) => threads.handle(ports, delivery), { concurrency: CHUNKS_IN_HAND });
  const buses = [events, jobs, callbacks, chunks];
  const secrets = openLocalSecrets();
  let published = 0;
  const ports: Ports = {
    records,
    objects,
    warehouse: lease.warehouse,
    secrets,
    containers: openLocalContainers(secrets, log),
    threads: nodeThreads,
    bus: {
      publish(topic, message) {
        published++;
        if (topic === 'events') return events.publish(topic, message);
        if (topic === 'chunks') return chunks.publish(topic, message);
        const key = attemptKeyOf(message);
        if (key !== undefined) ours.add(key);
        return (key !== undefined && inHand.has(key) ? callbacks : jobs).publish(topic, message);
      },
    },
    clock: { now: Date.now },
    nonce,
    log,
    settings: {
      environment: 'local',
      stagingDataset: LAPTOP_STAGING_DATASET,
      callBudgetMs: 8 * MINUTE,
      firstBackoffMs: SECOND,
      soleWorker: true,
    },
  };

  async function idle(): Promise<void> {
    for (let seen = -1; seen !== published;) {
      seen = published;
      for (const bus of buses) await bus.idle();
    }
  }

  async function openWork(withinMs: number): Promise<Entry<AnyRecord>[]> {
    return (await list(ports, { wakeBy: Date.now() + withinMs })).filter(({ value }) => isOpenWork(value));
  }

  async function hasRunningJobs(): Promise<boolean> {
    return (await openWork(OPEN_WORK_HORIZON_MS)).some(
      ({ value }) => value.kind === 'job' && value.state === 'running',
    );
  }

  /** A cancel from another process reaches us only through the record. */
  const stopping = new Set<string>();
  async function noticeCancels(): Promise<void> {
    for (const entry of await openWork(MINUTE)) {
      const live = entry.value.kind === 'job' ? entry.value.live : undefined;
      if (!live?.ending || stopping.has(live.nonce)) continue;
      stopping.add(live.nonce);
      await wake(ports, entry);
    }
  }

  async function resumeLeftovers(): Promise<void> {
    const isLeft = ({ key }: Entry): boolean => !ours.has(key);
    const leftovers = async (): Promise<Entry<AnyRecord>[]> => (await openWork(OPEN_WORK_HORIZON_MS)).filter(isLeft);
    // They may be a live process's. Once we hold the warehouse, it has finished them or died.
    if ((await leftovers()).some(({ value }) => value.kind === 'job' && isActive(value))) await lease.take();
    await Promise.all((await leftovers()).map((entry) => wake(ports, entry)));
  }

  async function work(): Promise<void> {
    const watch = setInterval(() => void (lease.isHeld && noticeCancels()), CANCEL_POLL_MS);
    try {
      await events.idle();
      await resumeLeftovers();
      for (const turnsSeen = new Set<string>(); ;) {
        await idle();
        if (await lookAtHeldTurns(ports, turnsSeen)) continue;
        const seen = published;
        const retries = (await openWork(OPEN_WORK_HORIZON_MS)).filter(
          ({ value }) => value.kind === 'job' && value.obstacle?.kind === 'backoff',
        );
        const [soonest] = retries;
        if (seen !== published) continue;
        if (!soonest) return;
        const waitMs = (soonest.value.wakeAt ?? 0) - Date.now();
        await (waitMs > 0 ? sleep(Math.min(waitMs, SECOND)) : wake(ports, soonest));
      }
    } finally {
      clearInterval(watch);
      ours.clear();
      await lease.release();
    }
  }

  let working: Promise<void> = Promise.resolve();
  return {
    ports,
    work: () => (working = working.then(work, work)),
    async close() {
      for (const bus of buses) bus.stop();
      await threads.close();
      await lease.release();
      await Promise.all([records.close(), objects.close()]);
    },
  };
}

function attemptKeyOf(message: Message): string | undefined {
  const parsed = parseJobMessage(message);
  return parsed.kind === 'attempt' ? jobKey(parsed) : undefined;
}

function isOpenWork(record: AnyRecord): boolean {
  if (record.kind === 'job') return movesUnaided(record);
  if (record.kind === 'run') return record.unannounced !== undefined;
  return record.kind === 'turn' || record.kind === 'slots' || record.kind === 'ledger';
}
