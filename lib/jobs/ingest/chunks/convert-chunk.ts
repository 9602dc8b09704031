import type { IngestSpec } from '../../../compiler/ingest/spec.ts';
import type { Ports } from '../../../ports/index.ts';
import { ObjectGone } from '../../../ports/objects.ts';
import { UserError } from '../../../user-error.ts';
import { loadModule } from '../../user-code/modules.ts';
import { Conversion } from '../reading/convert.ts';
import { take } from '../reading/text-stream.ts';
import type { Transform } from '../reading/transform.ts';
import { chunksFolder, type ChunkRecord } from '../state/records.ts';

type ConvertPorts = Pick<Ports, 'objects' | 'nonce'>;

export type ChunkResult = Pick<ChunkRecord, 'state' | 'tally' | 'failure' | 'staged' | 'rejects'>;
export type ConvertChunk = typeof convertChunk;

/** Reads a chunk and stages its rows. It touches no record. */
export async function convertChunk(ports: ConvertPorts, record: ChunkRecord, spec: IngestSpec): Promise<ChunkResult> {
  const { source } = record;
  const { work } = ports.objects;
  try {
    const [bytes, transform] = await Promise.all([
      take(ports.objects[source.bucket].stream(source.name, source.generation, source)),
      spec.transform === undefined ? undefined : loadTransform(ports, spec.transform),
    ]);
    const conversion = new Conversion({ ...record, bytes }, spec);
    // Each call writes under a unique name, so that a duplicate cannot overwrite the object that a record describes.
    const stem = `${chunksFolder(record)}${record.id}.${ports.nonce()}`;
    const staged = `${stem}.csv`;
    await work.write(staged, conversion.blocks(transform), { contentType: 'text/csv' });
    const { tally } = conversion;
    if (tally.failure !== undefined) return { state: 'failed', tally, staged };
    const rejects = tally.rejected > 0 ? `${stem}.rejects` : undefined;
    if (rejects) await work.write(rejects, conversion.rejects.join(''));
    return { state: 'done', tally, staged, rejects };
  } catch (error) {
    if (!(error instanceof ObjectGone || error instanceof UserError)) throw error;
    return {
      state: 'failed',
      failure: { kind: error instanceof UserError ? 'permanent' : 'transient', message: error.message },
    };
  }
}

async function loadTransform(ports: ConvertPorts, name: string): Promise<Transform> {
  const transform = (await loadModule(ports, name)).default;
  if (typeof transform !== 'function') throw new UserError("its transform's default export is not a function");
  return transform as Transform;
}
