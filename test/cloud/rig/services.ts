// The services of one Google project, with no functions.
import { openClients } from '../../../lib/google/clients.ts';
import type { Deployment } from '../../../lib/google/deployment.ts';
import { openGooglePorts } from '../../../lib/google/ports.ts';
import { openLocalWarehouse } from '../../../lib/local/warehouse.ts';
import type { Message } from '../../../lib/ports/bus.ts';
import type { Warehouse } from '../../../lib/ports/warehouse.ts';
import { refusals } from '../../infra/access.ts';
import type { Job } from '../../stand-ins/bigquery/jobs.ts';
import { createBigQuery } from '../../stand-ins/bigquery/server.ts';
import { createCloudRun } from '../../stand-ins/cloud-run.ts';
import { createLogging, executionEntry, jobEntry } from '../../stand-ins/logging.ts';
import type { Call } from '../../stand-ins/loopback.ts';
import { createPubSub, type PubSubOptions } from '../../stand-ins/pubsub.ts';
import { createSecretManager } from '../../stand-ins/secret-manager.ts';
import { createStorage } from '../../stand-ins/storage.ts';
import { createEmulatedPubSub } from './emulated-pubsub.ts';
import type { Emulators } from './emulators.ts';
import { createTap } from './tap.ts';
import { standardTopology, type Topology } from './topology.ts';

export interface ServicesOptions {
  emulators: Emulators;
  topology?: Topology;
  /** Google's emulator unless `instant`. */
  pubsub?: 'emulator' | 'instant';
  /** What runs BigQuery's jobs. A new local warehouse unless given. */
  warehouse?: Warehouse;
  /** Logging Firestore's calls costs each a further hop, which a benchmark can do without. */
  logFirestore?: boolean;
  /** Of lists of objects and of rows. */
  pageSize?: number;
}

export type Services = Awaited<ReturnType<typeof startServices>>;

export async function startServices(options: ServicesOptions, push: PubSubOptions['push'] = async () => true) {
  const { emulators, topology = standardTopology(), logFirestore = true, pageSize } = options;
  const { project } = topology.deployment;
  const calls: Call[] = [];
  const bus = { project, topics: topology.topics, push, calls };
  const pubsub = options.pubsub === 'instant' ? createPubSub(bus) : await createEmulatedPubSub(emulators.pubsub, bus);
  const firestore = createTap('firestore', emulators.firestore, calls);
  const notifier = await openNotifier(topology, await pubsub.listen('storage'));
  const storage = createStorage({ ...topology, notify: notifier.notify, calls, pageSize });
  const logging = createLogging(topology.sinks, notifier.publish);
  const accountOf = (caller: string) => topology.functions.find(({ name }) => name === caller)?.account;
  const onInsert = (job: Job, caller: string) => logging.writeAfter(job.done, jobEntry(job, accountOf(caller)));
  const onStart = (name: string, ended: Promise<void>) => logging.writeAfter(ended, executionEntry(name));
  const ownWarehouse = options.warehouse ? undefined : await openLocalWarehouse({ project });
  const warehouse = options.warehouse ?? ownWarehouse!;
  const bigquery = createBigQuery({ warehouse, project, bytesAt: storage.bytesAt, onInsert, calls, pageSize });
  const secretManager = createSecretManager({ project, calls });
  const cloudRun = createCloudRun({
    jobs: topology.cloudRunJobs,
    secretOf: secretManager.valueOf,
    onStart,
    calls,
    pageSize,
  });

  async function endpointsFor(caller: string): Promise<Deployment['endpoints']> {
    return {
      bigquery: await bigquery.listen(caller),
      firestore: logFirestore ? await firestore.listen(caller) : emulators.firestore,
      pubsub: await pubsub.listen(caller),
      run: await cloudRun.listen(caller),
      secretmanager: await secretManager.listen(caller),
      storage: await storage.listen(caller),
    };
  }

  const deployment = { ...topology.deployment, endpoints: await endpointsFor('test') };
  const ports = openGooglePorts(deployment);
  for (const dataset of topology.datasets) await ports.warehouse.ensureDataset(dataset);

  return {
    topology,
    /** With the test's own endpoints. */
    deployment,
    /** The test's own real clients. */
    ports,
    calls,
    bigquery,
    firestore,
    storage,
    cloudRun,
    secretManager,
    notifier,
    logging,
    endpointsFor,
    async close() {
      logging.close();
      await Promise.all([storage.close(), bigquery.close(), firestore.close(), ports.close()]);
      await Promise.all([notifier.close(), cloudRun.close(), secretManager.close(), ownWarehouse?.close()]);
      await pubsub.close();
      const refused = refusals(topology.access, calls);
      if (refused.length > 0) throw new Error(`Terraform does not allow for these calls:\n${refused.join('\n')}`);
    },
  };
}

/** Publishes for Google's own services: what the buckets' notification settings ask for, and what sinks send. */
async function openNotifier({ deployment, notifications }: Topology, pubsub: string) {
  const clients = openClients({ ...deployment, endpoints: { pubsub } });
  const publisher = await clients.publisher();
  const pending = new Set<Promise<unknown>>();

  function publish(topic: string, { data, attributes }: Message) {
    const messages = [{ data: Buffer.from(data), attributes }];
    const request = { topic: `projects/${deployment.project}/topics/${topic}`, messages };
    const published = publisher.publish(request, { isBundling: false }).finally(() => pending.delete(published));
    pending.add(published);
    return published;
  }

  function notify(message: Message) {
    const { bucketId, eventType, objectId } = message.attributes;
    for (const { bucket, topic, eventTypes, prefix = '' } of notifications) {
      if (bucket === bucketId && eventTypes.includes(eventType) && objectId.startsWith(prefix))
        void publish(topic, message);
    }
  }

  const sent = () => Promise.all(pending);
  return { publish, notify, sent, close: () => sent().then(clients.close) };
}
