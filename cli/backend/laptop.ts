import { setTimeout as sleep } from 'node:timers/promises';
import { handleEvent } from '../../lib/engine/dispatcher.ts';
import { sendLooks } from '../../lib/engine/effects.ts';
import type { Engine } from '../../lib/engine/job-kind.ts';
import type { EngineRecord } from '../../lib/engine/rules/indexes.ts';
import { isActive, isInProgress, type JobRecord } from '../../lib/engine/rules/job-record.ts';
import { jobKey } from '../../lib/engine/rules/keys.ts';
import { parseJobMessage } from '../../lib/engine/rules/messages.ts';
import type { RunRef } from '../../lib/engine/rules/records.ts';
import { sweep } from '../../lib/engine/sweep.ts';
import { handleJob } from '../../lib/engine/worker.ts';
import type { Backend } from '../../lib/frontends/backend.ts';
import { readOpenJobs } from '../../lib/frontends/open-work.ts';
import { nodeThreads } from '../../lib/jobs/code/threads/node-threads.ts';
import { kinds } from '../../lib/jobs/kinds.ts';
import { createLocalBus } from '../../lib/local/bus.ts';
import { openLocalContainers } from '../../lib/local/containers.ts';
import { openLocalObjects } from '../../lib/local/objects.ts';
import { openLocalRecords } from '../../lib/local/records.ts';
import { openLocalSecrets } from '../../lib/local/secrets.ts';
import { Workers } from '../../lib/local/workers.ts';
import { nonce } from '../../lib/nonce.ts';
import type { Delivery, Message, Topic } from '../../lib/ports/bus.ts';
import type { LogEntry } from '../../lib/ports/index.ts';
import { MINUTE, SECOND } from '../../lib/time/duration.ts';
import { CHUNKS_IN_HAND, chunkThreads } from './chunk-threads.ts';
import { findInterruptions, unnoticedFlags } from './interruptions.ts';
import { LAPTOP_STAGING_DATASET, openStateWarehouse, readRespelling, WarehouseLease } from './laptop-warehouse.ts';
import { announce, leaveNotices, readNotices } from './notices.ts';
import { noteQueueing } from './queueing.ts';
import { refusingMistakes } from './refusing.ts';

/** How soon a running job hears of a cancel by another process, and a back-off ends. */
const SWEEP_EVERY_MS = 500;

/** What a sandbox does differently. */
export interface Variant {
  lease: WarehouseLease;
  /** Gives the ports that the handlers get in place of a laptop's. */
  adapt(ports: Engine): Engine;
}

/**
 * The same handlers as on Google, over a state folder. Only the process that holds the warehouse runs jobs, so on
 * taking it we know that any job still recorded as under way was left by a process that died.
 */
export function openLaptop(stateDir: string, log: (entry: LogEntry) => void, variant?: Variant): Backend {
  const [records, objects] = [openLocalRecords(stateDir), openLocalObjects(stateDir)];
  const workers = new Workers(stateDir);
  const lease =
    variant?.lease ??
    new WarehouseLease(
      (onWait) =>
        openStateWarehouse(stateDir, async (sql) => (await readRespelling(ports))(sql), onWait, {
          whileQueued: (labels, turn) => noteQueueing(ports, labels, turn),
        }),
      // Expire nothing while a job is recorded as running: however old, it needs its warehouse jobs and staged table.
      async (held) => ((await hasRunningJobs()) ? undefined : held.expire(LAPTOP_STAGING_DATASET)),
    );
  /** The key of the job of each attempt message that is being handled. */
  const inHand: string[] = [];
  async function deliverJob(_: Topic, delivery: Delivery): Promise<void> {
    const key = attemptKeyOf(delivery);
    if (key === undefined) return handleJob(ports, delivery);
    inHand.push(key);
    try {
      await lease.take();
      await handleJob(ports, delivery);
    } finally {
      inHand.splice(inHand.indexOf(key), 1);
    }
  }
  // A thread sees only the state folder's own buckets.
  const threads = chunkThreads(variant ? undefined : stateDir);
  const buses = {
    events: createLocalBus((_, delivery) => handleEvent(ports, delivery)),
    // Small jobs that run together share their commits, in the warehouse and in the records.
    jobs: createLocalBus(deliverJob, { extra: 48 }),
    // A call to stop a job must not queue behind the very jobs that it is to stop.
    callbacks: createLocalBus(deliverJob, { concurrency: Infinity }),
    chunks: createLocalBus((_, delivery) => threads.handle(ports, delivery), { concurrency: CHUNKS_IN_HAND }),
  };
  const published = { all: 0, jobs: 0 };
  const secrets = openLocalSecrets();
  const own: Engine = {
    records: {
      ...records,
      put(key, value, ...rest) {
        // Work that is being asked for must not look interrupted, though `work` has yet to be called.
        if (['run', 'job', 'backfill'].includes((value as EngineRecord).kind)) workers.enter();
        return records.put(key, value, ...rest);
      },
    },
    objects,
    warehouse: lease.warehouse,
    secrets,
    containers: openLocalContainers(secrets, log),
    threads: nodeThreads,
    kinds: refusingMistakes(kinds),
    bus: {
      publish(topic, message) {
        published.all++;
        if (topic === 'events' || topic === 'chunks') return buses[topic].publish(topic, message);
        published.jobs++;
        return buses[inHand.includes(attemptKeyOf(message) ?? '') ? 'callbacks' : 'jobs'].publish(topic, message);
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
      attended: true,
    },
  };
  const ports: Engine = variant?.adapt(own) ?? own;

  async function idle(): Promise<void> {
    for (let seen = -1; seen !== published.all;) {
      seen = published.all;
      for (const bus of Object.values(buses)) await bus.idle();
    }
  }

  /** Resolves once no handler is at work. Until then the sweep comes by, as it does on Google. */
  async function handleMessages(): Promise<void> {
    const handled = idle();
    while (!(await ports.threads.settles(handled, SWEEP_EVERY_MS))) if (lease.isHeld) await sweep(ports, 'due');
    await handled;
    await idle();
  }

  async function jobsInProgress(): Promise<JobRecord[]> {
    return (await readOpenJobs(ports)).filter(isInProgress);
  }

  async function hasRunningJobs(): Promise<boolean> {
    return (await jobsInProgress()).some(({ state }) => state === 'running');
  }

  /**
   * The keys of the notices that this process has left or announced. They are deleted once its messages are handled.
   */
  const noticed = new Set<string>();

  async function takeUp(): Promise<RunRef[]> {
    workers.enter();
    // A live process announces its own notices. It becomes a worker before it leaves any, so the notices are read
    // first.
    const [notices, live] = [await readNotices(ports), workers.others()];
    const runs: RunRef[] = [];
    for (const { key, value } of notices) {
      if (noticed.has(key) || live.includes(value.pid)) continue;
      runs.push(...(await announce(ports, value)));
      noticed.add(key);
    }
    return runs;
  }

  async function work(): Promise<void> {
    try {
      workers.enter();
      await sendLooks(
        ports,
        (await unnoticedFlags(ports)).map(({ record }) => jobKey(record)),
      );
      for (;;) {
        await takeUp();
        const announced = (await readNotices(ports)).filter(({ key }) => noticed.has(key));
        await handleMessages();
        if (announced.length > 0) await records.delete(announced);
        // Active jobs may be a live process's. Once we hold the warehouse, it has finished them or died.
        if ((await jobsInProgress()).some(isActive)) await lease.take();
        const before = published.jobs;
        await sweep(ports, 'all');
        await handleMessages();
        if (published.jobs > before) continue;
        const backoff = (await jobsInProgress()).map(({ obstacle }) => obstacle).find((one) => one?.kind === 'backoff');
        if (!backoff) return;
        await sleep(Math.min(SWEEP_EVERY_MS, Math.max(0, backoff.until - Date.now())));
      }
    } finally {
      if (borrowers === 0) await lease.release();
    }
  }

  let borrowers = 0;
  async function borrow<T>(use: () => Promise<T>): Promise<T> {
    borrowers++;
    try {
      return await use();
    } finally {
      if (--borrowers === 0 && callsOfWork === 0) await lease.release();
    }
  }

  let working: Promise<void> = Promise.resolve();
  let callsOfWork = 0;
  return {
    ports,
    work() {
      callsOfWork++;
      return (working = working.then(work, work).finally(() => --callsOfWork === 0 && workers.leave()));
    },
    borrow,
    awaitedProcess: () => lease.awaited,
    stopped: {
      find: async () => (callsOfWork > 0 ? [] : findInterruptions(ports, workers)),
      async expect(writes) {
        workers.enter();
        for (const key of await leaveNotices(ports, writes)) noticed.add(key);
      },
      takeUp,
    },
    async close() {
      for (const bus of Object.values(buses)) bus.stop();
      await threads.close();
      await lease.release();
      await Promise.all([records.close(), objects.close(), workers.close()]);
    },
  };
}

function attemptKeyOf(message: Message): string | undefined {
  const parsed = parseJobMessage(message);
  return parsed.kind === 'attempt' ? jobKey(parsed) : undefined;
}
