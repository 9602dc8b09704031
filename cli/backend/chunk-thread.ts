// The entry point of a thread that converts chunks. An error ends it, and its chunk's message is delivered again.
import { parentPort, workerData } from 'node:worker_threads';
import type { IngestSpec } from '../../lib/compiler/ingest/spec.ts';
import { convertChunk } from '../../lib/jobs/ingest/chunks/convert-chunk.ts';
import type { ChunkRecord } from '../../lib/jobs/ingest/state/records.ts';
import { openLocalObjects } from '../../lib/local/objects.ts';
import { nonce } from '../../lib/nonce.ts';

const ports = { objects: openLocalObjects(workerData as string), nonce };

parentPort!.on('message', ({ record, spec }: { record: ChunkRecord; spec: IngestSpec }) => {
  void convertChunk(ports, record, spec).then((result) => parentPort!.postMessage(result));
});
