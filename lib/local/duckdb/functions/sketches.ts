import { fail, refuse } from '../../../sql/error.ts';
import { arrayOf, BYTES, INT64, STRING } from '../../../sql/types.ts';
import { bufferOf } from '../../../sql/values/datum.ts';
import { computationOf, compute } from '../fragments/computed.ts';
import { constant, derive, type Fragment } from '../fragments/fragment.ts';
import type { Aggregation } from './aggregation.ts';
import { computed, custom, type FunctionTable } from './definition.ts';

// HLL_COUNT. A sketch here is no HyperLogLog++: it lists a 64-bit hash of every distinct value, so counts are exact.
// Its bytes are the tag, the precision, the type of the values, and then the hashes in order.

const TAG = Buffer.from('NHL1');
const HEADER_BYTES = TAG.length + 2;
const HASH_BYTES = 8;
const KINDS = ['INT64', 'NUMERIC', 'BIGNUMERIC', 'STRING', 'BYTES'];
const [MIN_PRECISION, DEFAULT_PRECISION, MAX_PRECISION] = [10n, 15n, 24n];

interface Sketch {
  precision: number;
  kind: number;
  /** In hexadecimal. */
  hashes: string[];
}

function write({ precision, kind, hashes }: Sketch): Uint8Array {
  return Buffer.concat([TAG, Buffer.from([precision, kind]), Buffer.from(hashes.toSorted().join(''), 'hex')]);
}

function read(bytes: Uint8Array): Sketch {
  const buffer = bufferOf(bytes);
  // BigQuery's own are protocol buffers that start with the number of their algorithm.
  if (buffer[0] === 0x08 && buffer[1] === 0x70) refuse('A sketch that BigQuery made');
  const isValid = buffer.subarray(0, TAG.length).equals(TAG) && (buffer.length - HEADER_BYTES) % HASH_BYTES === 0;
  if (!isValid) fail('Invalid or incompatible sketch in HLL_COUNT');
  const hashes = buffer.toString('hex', HEADER_BYTES).match(new RegExp(`.{${2 * HASH_BYTES}}`, 'g')) ?? [];
  return { precision: buffer[TAG.length]!, kind: buffer[TAG.length + 1]!, hashes };
}

const INIT = computationOf((hashes: string[], precision: bigint, kind: bigint) =>
  write({ precision: Number(precision), kind: Number(kind), hashes }),
);

const MERGE = computationOf((given: Uint8Array[]) => {
  const sketches = given.map(read);
  const { kind } = sketches[0]!;
  if (sketches.some((sketch) => sketch.kind !== kind)) fail('Invalid or incompatible sketch in HLL_COUNT');
  const precision = sketches.reduce((least, sketch) => Math.min(least, sketch.precision), Infinity);
  return write({ precision, kind, hashes: [...new Set(sketches.flatMap((sketch) => sketch.hashes))] });
});

const EXTRACT = {
  run: ([bytes]: unknown[]): bigint => BigInt(bytes === null ? 0 : read(bytes as Uint8Array).hashes.length),
  takesNulls: true,
};

function init({ args, of }: Aggregation): Fragment {
  const [{ sql, type }, precision = constant(DEFAULT_PRECISION, INT64)] = args as [Fragment, Fragment?];
  if (typeof precision.value !== 'bigint' || precision.value < MIN_PRECISION || precision.value > MAX_PRECISION) {
    fail(`The precision of HLL_COUNT.INIT must be a literal from ${MIN_PRECISION} to ${MAX_PRECISION}`);
  }
  const hash = `left(md5(${type.kind === 'BYTES' ? sql : `${sql}::VARCHAR`}), ${2 * HASH_BYTES})`;
  const hashes = derive(of('list', `DISTINCT ${hash}`, `${sql} IS NOT NULL`), arrayOf(STRING), []);
  return compute(INIT, [hashes, precision, constant(BigInt(KINDS.indexOf(type.kind)), INT64)], BYTES);
}

function merge({ args, of }: Aggregation): Fragment {
  const { sql } = args[0]!;
  return compute(MERGE, [derive(of('list', sql, `${sql} IS NOT NULL`), arrayOf(BYTES), [])], BYTES);
}

export const SKETCHES: FunctionTable = { 'HLL_COUNT.EXTRACT': computed(EXTRACT) };

export const SKETCH_AGGREGATES: FunctionTable<Aggregation> = {
  'HLL_COUNT.INIT': custom(init),
  'HLL_COUNT.MERGE': custom((call) => compute(EXTRACT, [merge(call)], INT64)),
  'HLL_COUNT.MERGE_PARTIAL': custom(merge),
};
