// Plays each scenario on the release's handlers, and keeps the first snapshot in it that holds each state.
import { folderWith } from '../../cli/noroshi.ts';
import { textOf } from '../fixtures.ts';
import { applyFates, carryOn, type Case, type Snapshot, type World } from '../snapshot.ts';
import { stepPorts } from '../step-ports.ts';
import { cleanUp, exported } from './release.ts';
import { SCENARIOS, type Scenario } from './scenarios.ts';

const openEmptyWorld = await exported('openWorld', ['test/**/world.ts']);
const [nodeThreads, readPipelines, publishRevision, keepSchedule] = await Promise.all(
  ['nodeThreads', 'readPipelines', 'publishRevision', 'keepSchedule'].map((name) => exported(name)),
);

async function openWorld(secret?: string): Promise<World> {
  const world = await openEmptyWorld({});
  Object.assign(world.ports, stepPorts(world, nodeThreads, secret));
  return world;
}

export async function record(format: string): Promise<Case[]> {
  const { STATES, statesOf } = await import(`../${format}/states.ts`);
  const cases: Case[] = [];
  for (const [title, scenario] of Object.entries(SCENARIOS)) {
    const seen = new Set<string>();
    const snapshots = (await play(scenario)).filter((snapshot) => {
      const states: Set<string> = statesOf(snapshot);
      const before = seen.size;
      for (const state of STATES) if (states.has(state)) seen.add(state);
      return seen.size > before;
    });
    console.log(`${title}: ${snapshots.length} snapshots`);
    for (const [at, snapshot] of snapshots.entries()) {
      const stored = { name: `${title} ${at + 1}`, setting: scenario.setting, snapshot };
      const delivered = await carryOn(await openWorld(), stored, 'delivered');
      const lost = await carryOn(await openWorld(), stored, 'lost');
      cases.push({ ...stored, outcomes: { delivered, lost } });
      await cleanUp();
    }
  }
  return cases;
}

async function play({ setting, files, play: playOn }: Scenario): Promise<Snapshot[]> {
  const world = await openWorld('stall');
  // The world that carries a snapshot on counts from 1 again, and must not repeat these.
  let nonces = 0;
  world.ports.nonce = () => `old${++nonces}`;
  const publish = world.ports.bus.publish.bind(world.ports.bus);
  world.ports.bus.publish = async (topic, message) => {
    const published = publish(topic, message);
    world.queue.at(-1)!.delivery.id = world.ports.nonce();
    return published;
  };
  // Likewise its generations, which must leave room for the objects that it writes to repeat the loads.
  for (let n = 0; n < 20; n++) await world.objects.bucket('scratch').write('filler', '');
  applyFates(world, setting.fates);
  const snapshots = takeSnapshots(world);

  async function deploy(texts: Record<string, string>) {
    for (const manifest of readPipelines(folderWith(texts)).manifests) {
      await publishRevision(world.ports, manifest);
      await keepSchedule(world.ports, manifest);
    }
  }
  await deploy(files);
  await playOn(world, (changes) => deploy({ ...files, ...changes }));
  return Promise.all(snapshots);
}

/** Gives a list that grows as the world goes on. */
function takeSnapshots(world: World) {
  const { records, objects, warehouse } = world;
  const snapshots: Promise<Snapshot>[] = [];
  const bodies = new Map<string, string>();
  const buckets = new Set<string>();
  objects.onWrite = (bucket, name, body) => {
    buckets.add(bucket);
    bodies.set(objects.bucket(bucket).uri(name), textOf(body));
  };
  let inHand: Snapshot['messages'] = [];
  const { deliver } = world;
  world.deliver = (message) => {
    inHand = [message];
    return deliver(message).finally(() => (inHand = []));
  };

  function sourcesOf({ request }: (typeof warehouse.jobs)[number]) {
    if (request.kind !== 'load') return undefined;
    return Object.fromEntries(request.uris.map((uri) => [uri.slice(objects.work.uri('').length), bodies.get(uri)!]));
  }

  // The stores answer as of the call, so all is read before the first await.
  async function take(): Promise<Snapshot> {
    const known = new Map(bodies);
    const lists = [...buckets].map(async (bucket) =>
      (await objects.bucket(bucket).list('')).map(({ name, generation, createdAt }) => {
        return { bucket, name, generation, createdAt, body: known.get(objects.bucket(bucket).uri(name))! };
      }),
    );
    const rest = structuredClone({
      time: world.clock.time,
      records: [...records.stored.values()].map(({ key, value, wakeAt, group, changedAt }) => {
        return { key, value, indexes: { wakeAt, group, changedAt } };
      }),
      messages: [...inHand, ...world.queue],
      warehouseJobs: warehouse.jobs
        .map((job) => ({ ...job, sources: sourcesOf(job) }))
        .sort((a, b) => (a.endedAt ?? Number.MAX_VALUE) - (b.endedAt ?? Number.MAX_VALUE)),
    });
    const stored = (await Promise.all(lists)).flat();
    return { ...rest, objects: stored.sort((a, b) => Number(a.generation) - Number(b.generation)) };
  }

  const put = records.put.bind(records);
  records.put = (...inputs) => {
    // Just before a write, a step has had its effect and nothing says so.
    snapshots.push(take());
    const written = put(...inputs);
    snapshots.push(take());
    return written;
  };
  return snapshots;
}
