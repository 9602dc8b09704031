import type { Launch } from '../../lib/ports/containers.ts';
import type { Threads } from '../../lib/ports/threads.ts';
import type { World } from './snapshot.ts';

/** What a world needs for steps in code. A container is a statement, so that snapshots keep it and count its starts. */
export function stepPorts({ warehouse, ports }: World, threads: Threads, secret = 'go on') {
  const isStarted = ({ id }: Launch) => warehouse.jobs.some(({ request }) => request.labels.launch === id);
  return {
    threads: { ...threads, settles: (work: Promise<unknown>) => threads.settles(work, 5) },
    secrets: { read: async () => secret },
    containers: {
      async start({ id }: Launch) {
        const request = { kind: 'query', sql: 'SELECT 1', labels: { launch: id }, timeoutMs: 60_000 } as const;
        await warehouse.start(`container_${ports.nonce()}`, request);
        return { state: 'running' };
      },
      wait: async (launch: Launch) => ({ state: isStarted(launch) ? 'succeeded' : 'absent' }),
      stop: async () => {},
      forget: async () => {},
    },
  };
}
